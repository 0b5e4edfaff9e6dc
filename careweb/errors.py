class Refusal(Exception):
    """Input that cannot be used. The message is for the user: it names the cause and how to fix it."""


class InputError(Refusal, ValueError):
    """Data or options that cannot be used. The message names the cause and how to fix it."""


class InputWarning(UserWarning):
    """Something that bears on a result, such as rows that were left out."""

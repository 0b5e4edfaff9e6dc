class Refusal(Exception):
    """Input that cannot be used. The message is for the user: it names the cause and how to fix it."""

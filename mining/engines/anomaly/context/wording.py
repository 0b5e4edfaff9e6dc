"""The phrases that the context detector's reasons share."""

from mining.engines.words import capitalised


def sentences(fact: str, usual: str) -> str:
    """Join what happened and what is usual. The fact may begin with a name, which keeps its spelling."""
    return f"{fact}. {capitalised(usual)}."


def of(count: int, total: int) -> str:
    return f"{count:,} of {total:,}"


def few(count: int, total: int) -> str:
    return "none" if count == 0 else f"only {count:,}" if count <= total / 10 else f"{count:,}"


def few_of(count: int, total: int) -> str:
    return f"{few(count, total)} of {total:,}"

"""Writes users' text as ASP terms, spelled exactly as clingo prints them."""

import re
from collections.abc import Iterable, Sequence
from io import BytesIO
from typing import Any

import polars as pl
from numpy.typing import NDArray

# clingo's integers wrap at 32 bits without a word, so longer codes are strings.
_SAFE_INTEGER = re.compile(r"0|[1-9][0-9]{0,8}")
_CODE = re.compile(r"[A-Z](?:[0-9][A-Z0-9]*)?")


def string(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").replace("\0", "") + '"'


def unquoted(term: str) -> str:
    """Return the text of a string, or any other term as it stands."""
    if not term.startswith('"'):
        return term
    return re.sub(r"\\(.)", lambda escape: "\n" if escape[1] == "n" else escape[1], term[1:-1])


def identifier(text: str) -> str:
    """Return the term for a drug or a group: 438, "3400949497294"."""
    return text if _SAFE_INTEGER.fullmatch(text) else string(text)


def code(canonical: str) -> str:
    """Return the term for a diagnosis or a drug class: g403, n03ax09, as the paper writes them."""
    return canonical.lower() if _CODE.fullmatch(canonical) else identifier(canonical)


def facts(name: str, rows: Iterable[Iterable[object]]) -> str:
    return "".join(f"{name}({','.join(map(str, row))}).\n" for row in rows)


def facts_by_columns(name: str, *columns: NDArray[Any] | pl.Series) -> str:
    """Return facts as `facts` does, but fast enough for millions of rows."""
    table = pl.DataFrame({str(place): column for place, column in enumerate(columns)})
    # Each line's end opens the next fact, and the last opening is cut off.
    text, opening = BytesIO(), f"{name}("
    text.write(opening.encode())
    table.write_csv(text, include_header=False, quote_style="never", line_terminator=f").\n{opening}")
    return str(text.getbuffer()[: -len(opening)], "utf-8")


def column(terms: Sequence[str], codes: NDArray[Any]) -> pl.Series:
    return pl.Series(terms, dtype=pl.String).cast(pl.Enum(list(dict.fromkeys(terms)))).gather(codes)

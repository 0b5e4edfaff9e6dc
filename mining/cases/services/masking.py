"""Takes a patient's identifiers out of what people have typed."""

import re
from collections.abc import Collection, Iterable
from typing import Any

from django.db.models import QuerySet

MASK = "[…]"
# A shorter identifier, such as 30 or IV, is also a word or a count, so alone in a text it names nobody.
MIN_IDENTIFIER_LENGTH = 4
_INTRODUCTION = r"(?:case|patient|stay|pt\.?) #?"


def masked(text: str, names: Iterable[str]) -> str:
    for name in sorted(filter(None, names), key=len, reverse=True):
        before = "" if len(name) >= MIN_IDENTIFIER_LENGTH else _INTRODUCTION
        text = re.sub(rf"(?<!\w){before}{re.escape(name)}(?!\w)", MASK, text, flags=re.IGNORECASE)
    return text


def mask_in(rows: QuerySet[Any], field: str, names: Collection[str]) -> None:
    """Mask the names in one field of these rows. A text that someone changes meanwhile is left as theirs."""
    for key, text in rows.exclude(**{field: ""}).values_list("pk", field):
        if (new := masked(text, names)) != text:
            rows.model.objects.filter(pk=key, **{field: text}).update(**{field: new})

"""One fact about every case of a log's version, by position. Reading it takes no scan of the traces."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from mining.engines.logs.event_log import EventLog, TextColumn
from mining.engines.logs.quality import Pairs
from mining.engines.logs.summary import stays
from mining.models.datasets import Column, Version, Vocabulary
from mining.services.bulk import copy_rows, read_bytes


def store_columns(vocabulary: Vocabulary, log: EventLog, case_keys: Sequence[int], present: Pairs) -> None:
    """`present` has every (case, activity) that occurs."""
    rows = ((vocabulary.pk, name, data) for name, data in _packed(log, case_keys, present))
    copy_rows(Column, ["vocabulary", "name", "data"], rows)


def load_case_keys(version: Version) -> NDArray[np.int64]:
    return np.frombuffer(_read(version, "case"), "<i8")


def load_stays(version: Version) -> NDArray[np.int64]:
    return np.frombuffer(_read(version, "stay"), "<i8")


def load_attribute(version: Version, name: str) -> TextColumn:
    """Without values where the version lacks the attribute."""
    if name not in version.vocabulary.attributes:
        return TextColumn.of([""] * version.case_count)
    place = version.vocabulary.attributes.index(name)
    codes = np.frombuffer(_read(version, f"attribute {place}"), "<i4")
    return TextColumn(codes.copy(), _read(version, f"values {place}").decode().split("\0")[:-1])


def load_having(version: Version, activity: str) -> NDArray[np.bool_]:
    code, having = version.vocabulary.activities.index(activity), np.zeros(version.case_count, bool)
    having[np.frombuffer(_read(version, f"activity {code}"), "<i4")] = True
    return having


def _read(version: Version, name: str) -> bytes:
    (data,) = read_bytes(Column.objects.filter(vocabulary=version.pk, name=name))
    return data


def _packed(log: EventLog, case_keys: Sequence[int], present: Pairs) -> Iterator[tuple[str, bytes]]:
    """A stored format: change it only with a migration."""
    yield "case", np.array(case_keys, "<i8").tobytes()
    yield "stay", stays(log).astype("<i8").tobytes()
    for place, attribute in enumerate(log.case_attributes.values()):
        in_use = attribute.compact()  # Or an erased patient's value would stay.
        yield f"attribute {place}", in_use.codes.astype("<i4").tobytes()
        yield f"values {place}", "\0".join([*in_use.names, ""]).encode()  # The reader drops NUL characters.
    cases, codes = present
    ends = np.bincount(codes, minlength=len(log.activity.names)).cumsum()
    for code, having in enumerate(np.split(cases[np.argsort(codes, kind="stable")].astype("<i4"), ends[:-1])):
        yield f"activity {code}", having.tobytes()

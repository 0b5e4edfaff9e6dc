"""The rows that a log's files lost at import, and which of them a later file has brought or lost again.

A version's `source` has its own file's rows in `left_out`, and the log's totals in `rows_lost` and
`cases_lost`. `settled` has, for each earlier version, the places of its listed rows that no longer count.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from copy import deepcopy
from typing import Any, NamedTuple

from mining.datasets.services.logs.storage import with_flaw
from mining.datasets.services.logs.trace_reading import StoredLog
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.quality import Flaw
from mining.engines.logs.readers.reading import ReadResult
from mining.models.datasets import Version

IMPORT_FLAWS = (Flaw.REVERSED, Flaw.UNREADABLE, Flaw.PLACEHOLDERS)
INHERITED = ("rows_lost", "cases_lost", "settled")


class _Row(NamedTuple):
    version: str
    place: int
    patient: str  # A pseudonym, or empty if the row names no case.
    reason: str
    flaw: str


def lineage(version: Version) -> list[int]:
    """Return the versions whose files this one holds."""
    return [*version.source.get("earlier", []), version.pk]


def flawed_cases(version: Version) -> dict[Flaw, set[str]]:
    return {
        flaw: set(version.traces.filter(with_flaw(flaw)).values_list("case__pseudonym", flat=True))
        for flaw in IMPORT_FLAWS
    }


def left_out(version: Version) -> list[dict[str, Any]]:
    """Return each file whose rows the version still lacks: its name, their count, and the first of them."""
    files = []
    for _, file, places in _open_files(version):
        listed = {key: [file[key][place] for place in places] for key in ("rows", "patients") if key in file}
        files.append(dict(file) | listed | {"count": file["count"] - len(file["rows"]) + len(places)})
    return files


def cases_lost(read: ReadResult, present: Iterable[str] = ()) -> set[str]:
    """Return the file's cases that have only bad rows, and are not among the log's `present` identifiers."""
    lost = set().union(*_by_flaw(read).values()) - {""}
    return lost and lost.difference(read.log.case_ids, present)


class LostRows:
    """The lost rows of the `log` that is being made: its file's own, and any that `carry_over` adds."""

    def __init__(self, read: ReadResult, log: EventLog, pseudonym: Callable[[str], str]) -> None:
        self._read, self._log, self._pseudonym = read, log, pseudonym
        lost = {flaw: set(cases) - {""} for flaw, cases in _by_flaw(read).items()}
        self.flawed = {flaw: set(map(pseudonym, cases)) for flaw, cases in lost.items()}
        self._absent = {
            flaw.name: set(map(pseudonym, cases and cases.difference(log.case_ids)))
            for flaw, cases in lost.items()
        }
        self._rows = {flaw.name: len(cases) for flaw, cases in _by_flaw(read).items()}
        self._patients = [name and pseudonym(name) for name in read.skipped_cases]
        self._settled: dict[str, list[int]] = {}

    def source(self) -> dict[str, object]:
        read = self._read
        own = {"rows": read.skipped, "count": read.skipped_count, "row_word": read.row_word}
        return {
            "left_out": own | {"patients": self._patients},
            "rows_lost": self._rows,
            "cases_lost": {name: len(cases) for name, cases in self._absent.items()},
            "settled": self._settled,
        }

    def carry_over(self, before: Version, loaded: StoredLog) -> None:
        """Keep the earlier rows on which the file does not have the last word."""
        self._settled = deepcopy(before.source.get("settled", {}))
        rows, flawed = list(_open_rows(before)), _flawed(loaded)
        if not (rows or any(flawed.values())):
            return
        earlier = set(loaded.log.case_ids)
        named = list(map(self._pseudonym, self._read.log.case_ids))
        restated, present = self._restated(before, earlier, named), earlier.union(named)
        if earlier <= restated:  # The file is a new export of everything.
            restated |= {row.patient for row in rows}
        lost_again = Counter(zip(self._patients, (reason for _, reason in self._read.skipped), strict=True))
        settled, lasting = Counter[str](), set()
        for row in rows:
            lost_again[row.patient, row.reason] -= 1
            if row.patient in restated or lost_again[row.patient, row.reason] >= 0:
                self._settled.setdefault(row.version, []).append(row.place)
                settled[row.flaw] += 1
            else:
                lasting.add(row.flaw)
                if row.patient and row.patient not in present:
                    self._absent[row.flaw].add(row.patient)
        for flaw, cases in flawed.items():
            name = str(flaw.name)
            self.flawed[flaw] |= cases - restated
            if cases - restated or name in lasting:
                self._rows[name] += max(before.source.get("rows_lost", {}).get(name, 0) - settled[name], 0)

    def _restated(self, before: Version, earlier: Set[str], named: Sequence[str]) -> set[str]:
        """Return the cases that the file holds whole. A new one must begin before the log ends."""
        own, lengths = self._read.log, dict(zip(self._log.case_ids, self._log.lengths.tolist(), strict=True))
        in_time = own.start[own.offsets[:-1]] <= before.summary["last_end"]
        cases = zip(own.case_ids, named, own.lengths.tolist(), in_time.tolist(), strict=True)
        return {
            pseudonym
            for name, pseudonym, length, is_in_time in cases
            if (length == lengths.get(name) if pseudonym in earlier else is_in_time)
        }


def _flawed(loaded: StoredLog) -> dict[Flaw, set[str]]:
    names = loaded.log.case_ids
    return {
        flaw: {names[at] for at in (loaded.flaws & flaw.value).nonzero()[0].tolist()} for flaw in IMPORT_FLAWS
    }


def _by_flaw(read: ReadResult) -> dict[Flaw, Sequence[str]]:
    return dict(
        zip(IMPORT_FLAWS, (read.reversed_rows, read.unreadable_rows, read.placeholder_rows), strict=True)
    )


def _flaw_of(reason: str) -> str:
    """Tell a stored row's flaw by its reason, which is all that is kept of it."""
    if "is before its start" in reason:
        return "REVERSED"
    return "PLACEHOLDERS" if "is a placeholder for" in reason else "UNREADABLE"


def _open_files(version: Version) -> Iterator[tuple[str, Mapping[str, Any], list[int]]]:
    """Yield each version with rows that still count, newest first, with its `left_out` and their places."""
    versions = Version.objects.filter(pk__in=lineage(version), source__left_out__count__gt=0)
    for pk, source in versions.order_by("-number").values_list("pk", "source"):
        file, settled = source["left_out"], set(version.source.get("settled", {}).get(str(pk), ()))
        if places := [place for place in range(len(file["rows"])) if place not in settled]:
            yield str(pk), file | {"file_name": source["file_name"]}, places


def _open_rows(version: Version) -> Iterator[_Row]:
    for key, file, places in _open_files(version):
        patients = file.get("patients") or [""] * len(file["rows"])  # Release 0.1.0 did not store them.
        for place in places:
            reason = file["rows"][place][1]
            yield _Row(key, place, patients[place], reason, _flaw_of(reason))

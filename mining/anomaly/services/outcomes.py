"""Compares the outcomes of patients with each kind of deviation with those of the rest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from careweb.accounts.models import Member
from mining.anomaly.results import AnomalyResults
from mining.cases.services import criteria
from mining.datasets.services.logs import columns
from mining.datasets.services.logs.activities import settings_of
from mining.datasets.services.logs.offered import offered
from mining.engines import words
from mining.engines.criteria.base import Criterion, revealed_by
from mining.engines.criteria.between import TimeBetween
from mining.engines.criteria.events import HasEvent
from mining.engines.logs.event_log import NO_VALUE, TextColumn
from mining.engines.parameters import InvalidParameter
from mining.engines.stats.outcomes import Contrast, contrasts
from mining.engines.time_units import DAY
from mining.models.anomaly import Reason
from mining.models.studies import Run

MAX_KINDS = 30
# An attribute with more distinct numbers is a measurement; with fewer, a grade or a code.
MAX_GRADES = 6
MAX_CATEGORIES = 30
BY_CRITERIA = {"criteria": "Meeting criteria", "time": "Time between events"}


@dataclass(frozen=True, eq=False)
class Outcome:
    """A value for each case of a run."""

    title: str
    unit: Literal["share", "days", "number"]
    values: NDArray[np.bool_] | NDArray[np.float64]  # By position.
    known: NDArray[np.bool_]
    categories: tuple[str, ...] = ()  # For a categorical attribute: the values that can be asked about,
    category: str = ""  # and the one that is.
    meaning: str = ""  # Its criteria in words.
    in_words: Callable[[float], str] = words.duration  # Formats a time, given in microseconds.
    attributes: frozenset[str] = frozenset()  # Those that define it, and so cannot be adjusted for.

    def text(self, value: float, signed: bool = False) -> str:
        sign = "−" if value < 0 else "+" if signed and value else ""
        if self.unit == "share":
            return f"{sign}{abs(value) * 100:.1f} pt" if signed else words.percent(value)
        return sign + (self.in_words(value * DAY) if self.unit == "days" else f"{abs(value):,.4g}")


def choices(run: Run) -> list[tuple[str, list[tuple[str, str]]]]:
    """List the outcomes, in groups. Readmission is an activity in some logs and an attribute in others."""
    vocabulary, has_times = run.version.vocabulary, run.version.has_times
    shared = [name for name in vocabulary.attributes if name in run.study.dataset.shared_attributes]
    outcomes = [name for name in settings_of(run.version).outcomes if name in vocabulary.activities]
    others = offered(run.version, (name for name in vocabulary.activities if name not in outcomes))
    return [
        *([("Time", [("stay", "Length of stay")])] if has_times else []),
        *([("The log’s outcomes", [(f"activity:{name}", name) for name in outcomes])] if outcomes else []),
        ("Your own", [pair for pair in BY_CRITERIA.items() if has_times or pair[0] != "time"]),
        ("Case attribute", [(f"attribute:{name}", name) for name in shared]),
        ("Has the activity", [(f"activity:{name}", name) for name in others]),
    ]


def outcome_of(
    member: Member, run: Run, choice: str, category: str = "", asked: Sequence[Criterion] = ()
) -> Outcome:
    """Work out one of the `choices` for each case. Those in `BY_CRITERIA` need the criteria `asked`."""
    kind, _, name = choice.partition(":")
    everyone = np.ones(run.version.case_count, bool)
    if kind == "stay":
        days = columns.load_stays(run.version) / DAY
        return Outcome("Median length of stay", "days", days, everyone, in_words=run.version.duration)
    if kind == "activity":
        having = criteria.evaluate(run.version, [HasEvent(activities=(name,))])
        return Outcome(f"Share with {name}", "share", having, everyone)
    if kind == "attribute":
        found = _attribute(name, columns.load_attribute(run.version, name), category)
        return replace(found, attributes=frozenset([name]))
    if not asked:
        raise InvalidParameter("criteria", "Give at least one criterion.")
    criteria.check_allowed(member, run.study.dataset, asked)
    is_met, meaning = criteria.evaluate_on_whole(run.version, asked), "; ".join(it.words() for it in asked)
    if kind == "criteria":
        title, attributes = "Share that meets the criteria", revealed_by(asked).attributes
        return Outcome(title, "share", is_met, everyone, meaning=f"{meaning}.", attributes=attributes)
    times = [it for it in asked if isinstance(it, TimeBetween)]
    if len(times) != 1:
        raise InvalidParameter("criteria", f"A time needs exactly one “{TimeBetween.title}”.")
    whole = criteria.timing(run.version.whole, times[0]).times
    days = criteria.own_part(run.version, whole) / DAY
    meaning = f"From {times[0].label}, in the cases that have both and meet this: {meaning}."
    title, known = "Median time between the events", is_met & ~np.isnan(days)
    return Outcome(title, "days", days, known, meaning=meaning, in_words=run.version.duration)


def save(run: Run) -> None:
    """Store who has which kind of reason as arrays. The rows would take a join for each flagged case."""
    pairs = sorted(set(Reason.objects.filter(score__run=run).values_list("title", "score__rank")))
    places = np.array([rank - 1 for _, rank in pairs], np.int32)
    AnomalyResults(run).save_reason_titles(places, TextColumn.of([title for title, _ in pairs]))


def by_deviation(run: Run, outcome: Outcome) -> list[tuple[str, Contrast]]:
    """Contrast the outcome of each of the `groups_of` the run with that of all other cases."""
    titles, groups = zip(*groups_of(run), strict=True)
    found = contrasts(outcome.values[outcome.known], (outcome.values[it[outcome.known[it]]] for it in groups))
    return [(title, contrast) for title, contrast in zip(titles, found, strict=True) if contrast]


def groups_of(run: Run) -> list[tuple[str, NDArray[np.integer]]]:
    """List the positions of all flagged cases together, then of those with each common kind of reason."""
    results, flagged = AnomalyResults(run), run.threshold.flagged
    ranking, (places, column) = results.ranking(), results.reason_titles()
    codes, cases = column.codes[places < flagged], ranking[places[places < flagged]]
    counts, titles = np.bincount(codes), column.names
    commonest = np.argsort(-counts, kind="stable")[:MAX_KINDS].tolist()
    return [("Any flagged case", ranking[:flagged]), *((titles[it], cases[codes == it]) for it in commonest)]


def _attribute(name: str, column: TextColumn, category: str) -> Outcome:
    known = column.codes != NO_VALUE
    if len(column.names) > MAX_GRADES and np.isfinite(column.numbers[known]).mean() > 0.9:
        return Outcome(f"Median {name}", "number", column.numbers, np.isfinite(column.numbers))
    counts = np.bincount(column.codes[known], minlength=len(column.names))
    names = tuple(column.names[code] for code in np.argsort(-counts, kind="stable")[:MAX_CATEGORIES])
    if not names:
        return Outcome(name, "share", known, known)
    # Of two values, the rarer is usually the event of interest.
    chosen = category if category in names else names[-1 if len(names) == 2 else 0]
    return Outcome(
        f"Share with {name} = {chosen}",
        "share",
        column.codes == column.names.index(chosen),
        known,
        names,
        chosen,
    )

"""The patterns with which a log's pattern study leads, and those that fold beneath each."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mining.engines.patterns.event_log_input import EventLogInput
from mining.engines.patterns.log_findings import LogFindings
from mining.engines.patterns.table import Columns
from mining.engines.words import counted
from mining.models.studies import Run
from mining.patterns import formatting
from mining.patterns.results.runs import Pattern, PatternResults
from mining.studies.results import Arrays, Computed

MAX_FOLDED_SHOWN = 8
_IN_THE_HEADLINE = 3
_STORED = "leading"


@dataclass(frozen=True)
class LeadingPattern:
    pattern: Pattern
    folded_count: int
    folded: list[Pattern]  # The first few.


class LogResults(PatternResults):
    @property
    def has_findings_marked(self) -> bool:
        """False for a run that was stored before findings were chosen."""
        return "finding" in self.columns

    @cached_property
    def _folding(self) -> Arrays:
        return self._load(_STORED)

    @property
    def is_cut(self) -> bool:
        """Whether the counts are of matched cases, up to a defining event."""
        return self.has_findings_marked and bool(self._folding["group_size"][0])

    @property
    def is_matched(self) -> bool:
        """Whether the adjusted odds ratios are within matched sets."""
        return self.is_cut or (self.has_findings_marked and "sets" in self._folding)

    @property
    def unmatched(self) -> int:
        """Count the cases of the group that could not be compared."""
        return max(0, int(self._folding["group_size"][0]) - self.summary.sides[0])

    def leading(self) -> list[LeadingPattern]:
        found = []
        for row, count in enumerate(self._folding["counts"].tolist()):
            folded = np.flatnonzero(self.explained_by(row + 1))[:MAX_FOLDED_SHOWN].tolist()
            found.append(LeadingPattern(self.pattern(row), count, [*map(self.pattern, folded)]))
        return found


def stored_columns(found: LogFindings) -> Columns:
    return found.columns | {"explained_by": found.folded_under}


def with_findings(
    computed: Computed, run: Run, found: LogFindings, outcome: str, *, names_patterns: bool
) -> Computed:
    """Add the folding to a run's results, and put its findings in its headline.

    `found` has its leading patterns first. `outcome` is empty unless activities name it.
    """
    mining_input, count = found.result.mining_input, len(found.leading)
    assert isinstance(mining_input, EventLogInput)
    counts = np.bincount(found.folded_under + 1, minlength=count + 1)[1:]
    folding = {"counts": counts, "group_size": np.array([mining_input.group_size])}
    if mining_input.matched_sets:
        folding["sets"] = np.array([len(mining_input.matched_sets.sizes)])
    explainers = {"items": found.result.patterns.items[found.order[:count]]}

    def save() -> None:
        computed.save()
        LogResults(run).save_all({_STORED: folding, "explainers": explainers})

    return replace(
        computed, save=save, headline=_headline(found, outcome, names_patterns) or computed.headline
    )


def _headline(found: LogFindings, outcome: str, names_patterns: bool) -> str:
    """Put the findings in a line, or return "" if the count of patterns says all that there is to say."""
    result, count = found.result, int(found.columns["finding"].sum())
    mining_input, items = result.mining_input, result.sequences.items
    patterns = result.patterns.items[found.order[: min(count, _IN_THE_HEADLINE)]]
    names = [formatting.codes_in_words(row, items) for row in patterns]
    if not mining_input.query.compares:
        text = f"{counted(count, 'usual sequence')}. The strongest: {names[0]}." if count else ""
        if not count and isinstance(mining_input, EventLogInput) and mining_input.left_out.any():
            text = "No usual sequence: within a stay, no order of steps is clearly commoner than another."
    elif not len(found.order) or np.isnan(found.columns["p_adjusted"]).any():
        text = ""
    else:
        where = f"just before “{outcome}” than earlier" if mining_input.in_group is None else "in the group"
        if mining_input.is_cut:
            where = f"before “{outcome}”" if outcome else "in the group, before its defining event"
        elif mining_input.matched_sets:
            where = "in the group than in other cases of similar length"
        more = f"; and {count - len(names)} more" * (count > len(names))
        if not count:
            text = f"No pattern is clearly commoner {where}."
        elif names_patterns:
            text = f"Commoner {where}: {'; '.join(names)}{more}."
        else:
            text = f"{counted(count, 'distinct pattern')} {'is' if count == 1 else 'are'} commoner {where}."
    return f"{'Incomplete. ' * bool(result.cut_short)}{text}" if text else ""

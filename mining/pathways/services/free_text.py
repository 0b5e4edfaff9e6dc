"""Keeps a run's free text out of the hospital's pathways, and refuses guards that need withheld text."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from careweb.errors import Refusal
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.free_text import HIDDEN, is_free_text
from mining.engines.pathways.model import BLANK, Node, Pathway
from mining.models.studies import Run


def for_library(run: Run, pathway: Pathway, known: Pathway = BLANK) -> Pathway:
    """Return the pathway with the run's free text hidden among its steps' results.

    Every role sees the hospital's pathways, and no erasure changes them.
    A branch on that text would not work without it, and is refused. What `known` names is not the run's.
    """
    codes = _result_codes(run)
    if codes is None or "result" not in run.free_text:
        return pathway
    shown = {*codes, HIDDEN, *_in_guards(known), *(it for node in known.nodes for it in node.results)}
    if any(is_free_text(it, shown) for it in _in_guards(pathway)):
        raise Refusal(
            "A branch would quote free text, which may name a patient, and every role sees the hospital’s "
            "pathways. Type the result in the editor, or use a run that was not given free text."
        )

    def withheld(node: Node) -> Node:
        results: dict[str, float] = defaultdict(int)
        for result, count in node.results.items():
            results[HIDDEN if is_free_text(result, shown) else result] += count
        return replace(node, results=dict(results))

    return replace(pathway, nodes=tuple(map(withheld, pathway.nodes)))


def check_guards_can_be_judged(run: Run, pathway: Pathway, log: EventLog) -> None:
    """Refuse a guard whose text could be among the results that were withheld.

    Only what a researcher sees decides this, so it does not tell whether the text occurs.
    """
    codes = _result_codes(run)
    if codes is None or "result" in run.free_text or HIDDEN not in log.result.names:
        return
    is_withheld = log.result.codes == log.result.names.index(HIDDEN)
    withheld = {log.activity.names[code] for code in np.unique(log.activity.codes[is_withheld]).tolist()}
    for node, guard in (source for transition in pathway.transitions for source in transition.sources):
        named = sorted(
            it for it in (guard.values if guard else ()) if it != HIDDEN and is_free_text(it, codes)
        )
        activities = withheld & {pathway.nodes[step].activity for step in pathway.steps_behind([node])}
        if named and activities:
            raise Refusal(
                f"The pathway branches on the result “{named[0]}” of “{min(activities)}”. Some results of "
                "that activity are free text, which is hidden from studies, so the branch cannot be checked. "
                "Change the guard, or have an admin share the free text in the log’s settings. Then choose "
                "“Change settings” and run the study again."
            )


def _result_codes(run: Run) -> set[str] | None:
    """Return the results that are codes, or None if the run's log has no free text among its results."""
    codes = run.version.whole.vocabulary.free_text.get("result")
    return None if codes is None else set(codes)


def _in_guards(pathway: Pathway) -> set[str]:
    guards = (guard for transition in pathway.transitions for _, guard in transition.sources if guard)
    return {value for guard in guards for value in guard.values}

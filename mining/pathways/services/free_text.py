"""Keeps a run's free text out of the hospital's pathways, which every role sees and no erasure changes."""

from collections import defaultdict
from dataclasses import replace

from careweb.errors import Refusal
from mining.engines.logs.free_text import HIDDEN, is_free_text
from mining.engines.pathways.model import BLANK, Node, Pathway
from mining.models.studies import Run


def for_library(run: Run, pathway: Pathway, known: Pathway = BLANK) -> Pathway:
    """Return the pathway with the run's free text hidden among its steps' results.

    A branch on that text would not work without it, and is refused. What `known` names is not the run's.
    """
    codes = run.version.whole.vocabulary.free_text.get("result")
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


def _in_guards(pathway: Pathway) -> set[str]:
    guards = (guard for transition in pathway.transitions for _, guard in transition.sources if guard)
    return {value for guard in guards for value in guard.values}

"""The JSON form of a pathway, checked in full when it is read."""

import json
import math
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from careweb.errors import Refusal
from mining.engines.pathways.model import (
    END,
    LONGEST_TIME,
    START,
    Background,
    Guard,
    Node,
    Pathway,
    TimeLimit,
    Transition,
    TransitionSource,
)
from mining.engines.time_units import SECOND

MAX_BYTES = 64 * 2**20
MAX_NODES = 200_000

Text = Annotated[str, Field(max_length=10_000, pattern=r"^[^\x00]*$")]
Count = Annotated[int, Field(ge=0, le=10**12)]
Seconds = Annotated[float, Field(ge=0, le=LONGEST_TIME / SECOND)]
Ids = Annotated[list[Text], Field(min_length=1, max_length=MAX_NODES)]


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)


class _Node(_Part):
    id: Text
    activity: Text = ""
    count: Count = 0
    duration_seconds: Seconds = 0
    wait_seconds: Seconds = 0
    results: dict[Text, Annotated[float, Field(gt=0, le=10**12)]] = Field(default={}, max_length=1000)


class _Source(_Part):
    node: Text
    values: list[Text] = Field([], max_length=1000)
    ranges: list[tuple[float | None, float | None]] = Field([], max_length=100)
    unit: Text = ""


class _Transition(_Part):
    sources: list[_Source] = Field(alias="from", min_length=1, max_length=MAX_NODES)
    to: Ids
    count: Count = 0


class _Limit(_Part):
    after: Text
    activity: Text
    within_seconds: Seconds


class _Background(_Part):
    activities: Ids
    after: list[Text] = Field([], max_length=20)
    before: list[Text] = Field([], max_length=20)


class _Document(_Part):
    format: Literal["careweb-pathway"]
    version: Literal[1]
    nodes: list[_Node] = Field(max_length=MAX_NODES)
    transitions: list[_Transition] = Field(max_length=2 * MAX_NODES)
    protected: list[Annotated[list[Ids], Field(min_length=2, max_length=100)]] = Field([], max_length=1000)
    time_limits: list[_Limit] = Field([], max_length=1000)
    tie_order: list[Text] = Field([], max_length=MAX_NODES)
    background: list[_Background] = Field([], max_length=20)


def to_json(pathway: Pathway) -> str:
    """Write a node or transition a line, so that versions can be read and compared as text."""
    parts = []
    for key, value in to_document(pathway).items():
        text = json.dumps(value, ensure_ascii=False)
        if value and isinstance(value, list):
            text = "[\n  " + ",\n  ".join(json.dumps(row, ensure_ascii=False) for row in value) + "\n ]"
        parts.append(f' "{key}": {text}')
    return "{\n" + ",\n".join(parts) + "\n}\n"


def from_json(data: bytes | str) -> Pathway:
    if len(data) > MAX_BYTES:
        raise Refusal(f"A pathway file may hold at most {MAX_BYTES // 2**20} MB.")
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        cause = f" (line {error.lineno}: {error.msg})" if isinstance(error, json.JSONDecodeError) else ""
        raise Refusal(
            f"This is not a pathway's JSON file{cause}. Export the pathway as JSON again."
        ) from error
    return from_document(document)


def to_document(pathway: Pathway) -> dict[str, Any]:
    ids = ["start", "end", *(f"n{node}" for node in range(END + 1, len(pathway.nodes)))]
    return {
        "format": "careweb-pathway",
        "version": 1,
        "nodes": [
            _filled(
                id=id_,
                activity=node.activity,
                count=node.count,
                duration_seconds=node.duration / SECOND,
                wait_seconds=node.wait / SECOND,
                results=dict(node.results),
            )
            for id_, node in zip(ids, pathway.nodes, strict=True)
        ],
        "transitions": [
            {"from": [_written_source(ids[node], guard or Guard()) for node, guard in transition.sources]}
            | _filled(to=[ids[node] for node in transition.targets], count=transition.count)
            for transition in pathway.transitions
        ],
        "protected": [[[ids[node] for node in run] for run in runs] for runs in pathway.protections],
        "time_limits": [
            {"after": limit.after, "activity": limit.activity, "within_seconds": limit.within / SECOND}
            for limit in pathway.limits
        ],
        "tie_order": list(pathway.tie_order),
    } | _filled(
        background=[
            _filled(activities=list(care.activities), after=list(care.after), before=list(care.before))
            for care in pathway.background
        ]
    )


def from_document(values: object) -> Pathway:
    if not isinstance(values, dict) or values.get("format") != "careweb-pathway":
        raise Refusal(
            'This JSON is not a pathway: it lacks "format": "careweb-pathway". Export a pathway as JSON.'
        )
    try:
        document = _Document.model_validate(values)
    except ValidationError as invalid:
        first = invalid.errors()[0]
        place = " › ".join(
            f"item {part + 1}" if isinstance(part, int) else ascii(part)[1:-1][:60] for part in first["loc"]
        )
        raise Refusal(f"The pathway cannot be read at {place}: {first['msg']}.") from invalid

    by_id = {node.id: node for node in document.nodes}
    if len(by_id) < len(document.nodes):
        repeated = next(node.id for node in document.nodes if by_id[node.id] is not node)
        raise Refusal(f"Two nodes have the id “{repeated}”. Give each its own.")
    by_id = {"start": _Node(id="start"), "end": _Node(id="end")} | by_id
    numbers = {id_: number for number, id_ in enumerate(by_id)}

    def number(id_: str) -> int:
        if id_ not in numbers:
            raise Refusal(f"The pathway refers to the node “{id_}”, which is not among its nodes. Add it.")
        return numbers[id_]

    pathway = Pathway(
        tuple(
            Node(
                node.activity,
                node.count,
                _micros(node.duration_seconds),
                _micros(node.wait_seconds),
                node.results,
            )
            for node in by_id.values()
        ),
        tuple(
            Transition(
                tuple(TransitionSource(number(source.node), _guard(source)) for source in transition.sources),
                tuple(map(number, transition.to)),
                transition.count,
            )
            for transition in document.transitions
        ),
        tuple(tuple(tuple(map(number, run)) for run in runs) for runs in document.protected),
        tuple(
            TimeLimit(each.after, each.activity, _micros(each.within_seconds))
            for each in document.time_limits
        ),
        tuple(document.tie_order),
        tuple(Background(*map(tuple, (it.activities, it.after, it.before))) for it in document.background),
    )
    if pathway.nodes[START].activity or pathway.nodes[END].activity:
        raise Refusal(
            "The nodes “start” and “end” cannot carry an activity. Give the activity a node of its own."
        )
    if pathway.entering[START] or pathway.leaving[END]:
        raise Refusal("No transition may lead to “start” or from “end”. Remove it.")
    named = {name for limit in pathway.limits for name in (limit.after, limit.activity)}
    if unknown := named - set(pathway.activities):
        raise Refusal(
            f"A time limit names “{min(unknown)}”, which is no step of the pathway. Check its spelling."
        )
    return pathway


def _guard(source: _Source) -> Guard | None:
    ranges = tuple((-math.inf if a is None else a, math.inf if b is None else b) for a, b in source.ranges)
    if any(low >= high for low, high in ranges):
        raise Refusal(f"A range after the node “{source.node}” is empty. Write it as [low, high].")
    return Guard(frozenset(source.values), ranges, source.unit) if source.values or ranges else None


def _written_source(id_: str, guard: Guard) -> dict[str, object]:
    ranges = [[end if math.isfinite(end) else None for end in ends] for ends in guard.ranges]
    return _filled(node=id_, values=sorted(guard.values), ranges=ranges, unit=guard.unit)


def _filled(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value}


def _micros(seconds: float) -> int:
    return round(seconds * SECOND)

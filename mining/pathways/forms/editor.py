"""A small form for each edit of a draft. Which of them are offered depends on what is selected."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from django import forms
from django.http import QueryDict

from mining.engines.pathways.drawing.diagram import diagram_of
from mining.engines.pathways.drawing.svg import arrow_words, is_arm
from mining.engines.pathways.editor import editing
from mining.engines.pathways.editor.guard_text import read_guard
from mining.engines.pathways.model import END, START, Pathway, TimeLimit
from mining.engines.pathways.simulation import usual_wait
from mining.engines.time_units import DAY, HOUR, MINUTE, SECOND

GUARD_HELP = "Such as: high or very high; < 400; >= 2 and < 4. Empty lets any result through."
UNITS = [(MINUTE, "minutes"), (HOUR, "hours"), (DAY, "days")]


@dataclass
class Edit:
    """A form for one change to a draft. `change` is called with the fields' values, by name."""

    name: str
    button: str
    change: Callable[..., Pathway]
    fields: dict[str, forms.Field] = field(default_factory=dict)
    title: str = ""
    form: forms.Form = field(init=False)

    def __post_init__(self) -> None:
        self.bind(None)

    def bind(self, data: QueryDict | None) -> None:
        self.form = forms.Form(data, prefix=self.name)
        self.form.fields.update(self.fields)


@dataclass(frozen=True)
class Offer:
    """The edits that the editor offers for one part of a pathway."""

    title: str
    edits: list[Edit]


def offer_for(draft: Pathway, part: str) -> Offer:
    """Return the edits for the whole pathway, unless `part` names a step, point or arrow of its picture."""
    kind, _, digits = part.partition("-")
    number = int(digits) if digits.isascii() and digits.isdigit() and len(digits) < 9 else -1
    if kind == "arrow" and 0 <= number < len(diagram_of(draft).arrows):
        return _arrow(draft, number)
    if kind in ("step", "point") and 0 <= number < len(draft.nodes):
        return _node(draft, number)
    return Offer("", _whole(draft))


def _node(draft: Pathway, node: int) -> Offer:
    placings = {"after": editing.add_step_after} if node != END else {}
    placings |= {"before": editing.add_step_before} if node != START else {}
    placings |= {"in parallel with": editing.add_step_beside} if node in draft.steps else {}
    placings |= {"optionally after": editing.allow_step_after} if node != END else {}
    name = draft.name(node)
    where = forms.ChoiceField(choices=[(key, f"{key.capitalize()} {name}") for key in placings])
    edits = [_adding("New step", lambda activity, where: placings[where](draft, node, activity), where=where)]
    if node != END:
        edits.append(
            Edit(
                "link",
                "Add transition",
                lambda to, guard: editing.add_transition(
                    draft, [node], [to], read_guard(guard, _results(draft, node))
                ),
                {
                    "to": _one_of("Can also go on to", draft, [*draft.steps, END]),
                    "guard": _guard(draft, node, ""),
                },
            )
        )
    if node in draft.steps:
        renaming = {"activity": _activity("Name", name)}
        edits += [
            Edit("rename", "Rename", lambda activity: editing.rename_step(draft, node, activity), renaming),
            _times(draft, node),
            Edit("optional", "Make optional", lambda: editing.make_optional(draft, node)),
            Edit("remove", "Remove step", lambda: editing.remove_step(draft, node)),
        ]
    elif node > END:
        edits.append(Edit("remove", "Remove junction", lambda: draft.without([node])))
    return Offer(name[0].upper() + name[1:], edits)


def _times(draft: Pathway, node: int) -> Edit:
    step, fields = draft.nodes[node], dict[str, forms.Field]()
    for name, label, time in (
        ("wait", "Usual wait since the step before", usual_wait(step)),
        ("duration", "Usual duration", step.duration),
    ):
        unit = max((unit for unit, _ in UNITS if time >= 2 * unit), default=MINUTE)
        fields[name] = forms.FloatField(
            label=label, min_value=0, max_value=36_500, initial=f"{time / unit:.4g}"
        )
        fields[f"{name}_unit"] = forms.TypedChoiceField(label="Unit", choices=UNITS, coerce=int, initial=unit)

    def timed(**sent: float) -> Pathway:
        def typed(name: str, kept: int, least: int) -> int:
            """What is shown is rounded, so a time that was left alone is kept."""
            number, unit = sent[name], sent[f"{name}_unit"]
            shown = float(fields[name].initial), fields[f"{name}_unit"].initial
            return kept if (number, unit) == shown else max(round(number * unit), least)

        duration = typed("duration", step.duration, 0)
        # A wait of nothing would mean that none has been set.
        wait = typed("wait", step.wait if duration == step.duration else usual_wait(step), SECOND)
        return editing.set_times(draft, node, wait, duration)

    return Edit("times", "Set times", timed, fields, "Times for simulation")


def _arrow(draft: Pathway, number: int) -> Offer:
    arrow = diagram_of(draft).arrows[number]
    if len(arrow.transitions) > 1 and is_arm(draft, arrow):
        # Shared by several transitions, so it stands for the branch at its end.
        return _node(draft, min(arrow.tail, arrow.head))
    index = arrow.transitions[0]
    sources = draft.transitions[index].sources
    guards = {
        f"guard{place}": _guard(draft, node, str(guard or "")) for place, (node, guard) in enumerate(sources)
    }

    def guarded(**texts: str) -> Pathway:
        read = [
            # Words round a number, and cannot tell a result with “or” in it from two results.
            guard if text == str(guard or "") else read_guard(text, _results(draft, node))
            for text, (node, guard) in zip(texts.values(), sources, strict=True)
        ]
        return editing.set_guards(draft, index, read)

    edits = [Edit("guard", "Set guard", guarded, guards)] if sources[0].node != START else []
    if not is_arm(draft, arrow):
        edits.append(_adding("New step on this arrow", partial(editing.add_step_on, draft, index)))
    edits.append(Edit("remove", "Remove transition", lambda: editing.remove_transition(draft, index)))
    return Offer(arrow_words(draft, arrow), edits)


def _whole(draft: Pathway) -> list[Edit]:
    if not draft.steps:
        return [_adding("First step", partial(editing.add_step_before, draft, END))]
    activities = [(name, name) for name in draft.activities]
    limit: dict[str, forms.Field] = {
        "activity": forms.ChoiceField(
            label="This step", choices=activities, initial=draft.name(draft.steps[-1])
        ),
        "within": forms.FloatField(label="Must start within", min_value=0, max_value=10_000, initial=1),
        "unit": forms.TypedChoiceField(choices=UNITS, coerce=int, initial=HOUR),
        "after": forms.ChoiceField(
            label="Of the end of", choices=activities, initial=draft.name(draft.steps[0])
        ),
    }
    ends = {
        "sources": _some_of("From all of", draft, [START, *draft.steps]),
        "targets": _some_of("To all of", draft, [*draft.steps, END]),
    }
    return [
        *(
            Edit(f"unlimit{place}", "Remove", partial(editing.remove_limit, draft, place), title=str(each))
            for place, each in enumerate(draft.limits)
        ),
        *(
            Edit(f"unprotect{place}", "Remove", partial(editing.remove_protection, draft, place), title=text)
            for place, text in enumerate(draft.protection_words())
        ),
        *(
            Edit(f"unallow{place}", "Remove", partial(editing.remove_background, draft, place), title=str(it))
            for place, it in enumerate(draft.background)
        ),
        Edit(
            "limit",
            "Set time limit",
            lambda activity, within, unit, after: editing.set_limit(
                draft, TimeLimit(after, activity, round(within * unit))
            ),
            limit,
            "Add a time limit",
        ),
        Edit(
            "fork",
            "Add transition",
            lambda sources, targets: editing.add_transition(draft, sources, targets, None),
            ends,
            "Add a fork or a join",
        ),
        Edit(
            "protect",
            "Protect",
            lambda steps: editing.protect(draft, steps),
            {"steps": _some_of("Steps that must not overlap", draft, draft.steps)},
            "Keep parallel steps apart",
        ),
        Edit(
            "allow",
            "Allow",
            lambda activity: editing.add_background(draft, activity),
            {"activity": _activity("Allowed at any time, however often", "")},
            "Add background care",
        ),
    ]


def _adding(label: str, change: Callable[..., Pathway], **more: forms.Field) -> Edit:
    return Edit("add", "Add step", change, {"activity": _activity(label), **more})


def _activity(label: str, initial: str = "") -> forms.Field:
    widget = forms.TextInput({"list": "activities", "autocomplete": "off"})
    return forms.CharField(label=label, max_length=300, initial=initial, widget=widget)


def _guard(draft: Pathway, node: int, initial: str) -> forms.Field:
    label = f"Only if the result of {draft.names(draft.steps_behind([node]), 'or')} is"
    known = [result for result in _results(draft, node) if result and not result[-1].isdigit()]
    hint = f"Seen: {', '.join(known)}. {GUARD_HELP}" if known else GUARD_HELP
    hidden = forms.HiddenInput if node == START else None
    return forms.CharField(
        label=label, required=False, initial=initial, help_text=hint, max_length=2000, widget=hidden
    )


def _results(draft: Pathway, node: int) -> list[str]:
    return sorted({result for step in draft.steps_behind([node]) for result in draft.nodes[step].results})


def _one_of(label: str, draft: Pathway, nodes: Sequence[int]) -> forms.Field:
    return forms.TypedChoiceField(label=label, choices=_choices(draft, nodes), coerce=int)


def _some_of(label: str, draft: Pathway, nodes: Sequence[int]) -> forms.Field:
    widget = forms.CheckboxSelectMultiple
    return forms.TypedMultipleChoiceField(
        label=label, choices=_choices(draft, nodes), coerce=int, widget=widget
    )


def _choices(draft: Pathway, nodes: Sequence[int]) -> list[tuple[int, str]]:
    choices = [(node, draft.title(node)) for node in nodes]
    return sorted(choices, key=lambda choice: (choice[0] <= END, choice[1].casefold()))

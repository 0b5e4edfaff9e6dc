"""`Pathway`, which draws, saves and loads itself; and the matching of its steps with a log's names."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping

from careweb.analyses.calls import as_input_errors, texts
from careweb.analyses.keywords import FilePath, Heat
from careweb.analyses.messages import note, option, spelled, warn
from careweb.analyses.outputs import as_path, write_bytes
from careweb.analyses.sources import refusals_about
from careweb.errors import Refusal
from mining.engines.pathways import model
from mining.engines.pathways.names import name_matches, renamed
from mining.engines.words import counted, listed, quoted

EXTENSIONS = ("json", "svg", "pnml", "bpmn")


class Pathway:
    """A care pathway, from `careweb.pathway` or `Pathway.load`. It draws itself in a notebook."""

    def __init__(self, pathway: model.Pathway, draw: Callable[[str | None], str] | None = None) -> None:
        self._model, self._draw = pathway, draw

    @classmethod
    def load(cls, path: FilePath) -> Pathway:
        """Read a pathway from a .json, .bpmn or .pnml file."""
        with as_input_errors():
            return cls(model_of(path, "path"))

    @property
    def activities(self) -> list[str]:
        """The activities that have a step, in alphabetical order."""
        return list(self._model.activities)

    def save(self, path: FilePath) -> None:
        """Write the pathway as .json, .svg, .pnml or .bpmn, by the ending of the name."""
        from mining.engines.pathways.formats.export import exported

        with as_input_errors():
            extension = extension_of(path, "path")
            data = self.svg().encode() if extension == "svg" else exported(self._model, extension)
            write_bytes(data, path)

    def svg(self, heat: Heat | None = None) -> str:
        """Return the picture. That of an inferred pathway has its log's figures, which `heat` chooses."""
        with as_input_errors():
            if self._draw:
                return self._draw(heat)
            if heat:
                raise Refusal(
                    f"A pathway from a file has no log to take figures from. Leave out {option('heat')}."
                )
            from mining.engines.pathways.formats.export import exported

            return exported(self._model, "svg").decode()

    def _repr_svg_(self) -> str | None:
        try:
            return self.svg()
        except Refusal as refusal:  # The notebook then shows the text.
            warn(str(refusal))
            return None

    def __repr__(self) -> str:
        return f"<Pathway of {size_of(self._model)}>"

    def __reduce__(self) -> tuple[type[Pathway], tuple[model.Pathway]]:
        """Leave the patients' events out of a pickle."""
        return Pathway, (self._model,)


def size_of(pathway: model.Pathway) -> str:
    return f"{counted(len(pathway.steps), 'step')} and {counted(len(pathway.transitions), 'transition')}"


def extension_of(path: object, name: str) -> str:
    file = as_path(path, name)
    if (extension := file.suffix.lower().removeprefix(".")) not in EXTENSIONS:
        raise Refusal(
            f"{option(name)}: the name must end in .json, .svg, .pnml or .bpmn, and {file.name} does not."
        )
    return extension


def model_of(source: object, name: str = "model") -> model.Pathway:
    """Return the engines' form of a `Pathway`, or of the one in a file."""
    if isinstance(source, Pathway):
        return source._model
    from mining.engines.pathways.document import MAX_BYTES
    from mining.engines.pathways.formats.importing import imported

    with refusals_about(path := as_path(source, name)), path.open("rb") as file:
        pathway, notes = imported(file.read(MAX_BYTES + 1))
    for text in notes:
        warn(f"{path.name}: {text}")
    return pathway


def with_names_of(
    pathway: model.Pathway, activities: Collection[str], given: object, holder: str = "the log"
) -> model.Pathway:
    """Rename steps as `match` says, and where only the spelling differs. Name the other missing ones."""
    pairs = [f"{step}={name}" for step, name in given.items()] if isinstance(given, Mapping) else texts(given)
    pathway = renamed(pathway, dict(_pair(text, pathway.activities, activities, holder) for text in pairs))
    matches = name_matches(pathway.activities, activities)
    for step, activity, is_certain in (match for match in matches if match.activity):
        if is_certain:
            note(f"The step {quoted(step)} is taken to be {holder}'s {quoted(activity)}.")
        else:
            fix = spelled(f"--match {step + '=' + activity!r}", f"match={ {step: activity}!r}")
            warn(f"{quoted(step)} is not in {holder}. If it is {quoted(activity)}, give {fix}.")
    if missing := [match.step for match in matches if not match.activity]:
        fix = spelled("--match STEP=ACTIVITY", 'match={"STEP": "ACTIVITY"}')
        warn(f"Not in {holder}: {listed(missing)}. Give other names with {fix}.")
    return renamed(pathway, {match.step: match.activity for match in matches if match.is_certain})


def _pair(text: str, steps: Collection[str], activities: Collection[str], holder: str) -> tuple[str, str]:
    """Split at the sign that has a step before it, since names may hold one too."""
    pairs = [(text[:at].strip(), text[at + 1 :].strip()) for at, sign in enumerate(text) if sign == "="]
    if not (pairs := [pair for pair in pairs if pair[0] in steps]):
        raise Refusal(
            f"{option('match')}: {quoted(text)} does not begin with a step and “=”. "
            f"The steps: {listed(steps)}."
        )
    if not (known := [pair for pair in pairs if pair[1] in activities]):
        raise Refusal(f"{option('match')}: {holder} has no activity called {quoted(pairs[0][1])}.")
    return known[0]

"""All that is learnt from a log. It holds weights and counts, and no case."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from careweb.errors import Refusal
from mining.engines.anomaly.context.courses import Floats, Ints, Names
from mining.engines.anomaly.context.details import Norms
from mining.engines.anomaly.context.evidence import Ceiling, Judge
from mining.engines.anomaly.context.habits import Habits
from mining.engines.anomaly.context.network import Network
from mining.engines.anomaly.context.questions import RARE, Answers
from mining.engines.anomaly.context.readers import Reader
from mining.engines.anomaly.context.tally import Tally

FORMAT = 3  # Raise it when stored weights would mean something else.


@dataclass(frozen=True, eq=False)
class Model:
    names: Names
    answers: Answers
    readers: list[Reader]  # One a fold.
    tally: Tally
    habits: Habits[Ints]
    ceiling: Ceiling
    scores: Floats  # Those of the reference log's cases, held out, in rising order.

    @cached_property
    def judge(self) -> Judge:
        return Judge(self.answers, self.readers, Norms.of(self.tally))

    @cached_property
    def answer_names(self) -> list[str]:
        told_apart = np.flatnonzero(self.answers.of_activity > RARE).tolist()
        return ["", "", *(self.names.activities[activity] for activity in told_apart)]

    @cached_property
    def listed_habits(self) -> Habits[list[Any]]:
        return Habits._make(table.tolist() for table in self.habits)

    @cached_property
    def companions(self) -> list[list[list[int]]]:
        """For each answer, those that come just before, with and just after most of its instants."""
        follows, together, instants = self.habits.follows, self.habits.together, self.habits.at_once[:, 0]
        return [
            [
                sorted(np.flatnonzero(2 * counts > instants[a]).tolist(), key=lambda b: -counts[b])
                for counts in (follows[:, a], together[a], follows[a])
            ]
            for a in range(len(instants))
        ]

    def as_arrays(self) -> dict[str, NDArray[Any]]:
        about = {
            "format": FORMAT,
            "names": asdict(self.names),
            "folds": len(self.readers),
        }
        parts: dict[str, Any] = {
            "answers": self.answers,
            "habits": self.habits,
            "ceiling": self.ceiling,
            "tally": self.tally,
        }
        parts |= {f"network{fold}": reader.network for fold, reader in enumerate(self.readers)}
        arrays = {
            f"{name}.{field}": getattr(part, field)
            for name, part in parts.items()
            for field in _fields(type(part))
        }
        arrays |= {f"steps{fold}": reader.steps for fold, reader in enumerate(self.readers)}
        return arrays | {"scores": self.scores, "about": np.frombuffer(json.dumps(about).encode(), np.uint8)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> "Model":
        about = json.loads(arrays["about"].tobytes())
        if about["format"] != FORMAT:
            raise Refusal("This detector was fitted by another version of Careweb. Run its study again.")

        def part(name: str, kind: type) -> Any:
            return kind(*(arrays[f"{name}.{field}"] for field in _fields(kind)))

        return cls(
            Names(**about["names"]),
            part("answers", Answers),
            [
                Reader(part(f"network{fold}", Network), arrays[f"steps{fold}"])
                for fold in range(about["folds"])
            ],
            part("tally", Tally),
            part("habits", Habits),
            part("ceiling", Ceiling),
            arrays["scores"],
        )


def _fields(kind: type) -> list[str]:
    return list(getattr(kind, "_fields", None) or (field.name for field in fields(kind)))

"""The Table 1, subgroups and negative controls of a study of claims.

They are no part of the summary, which every role is given whole: they count patients by age and sex.
"""

from dataclasses import replace

import numpy as np
from pydantic import BaseModel, ConfigDict

from mining.engines.patterns.baseline import Characteristic, baseline
from mining.engines.patterns.checks import Check, check
from mining.engines.patterns.claims_input import ClaimsInput
from mining.engines.patterns.study import MiningResult
from mining.engines.progress import Progress
from mining.models.bulk import load_result, save_result
from mining.models.studies import Run
from mining.patterns import formatting
from mining.studies.results import Computed

_NAME = "design"


class DesignResults(BaseModel):
    model_config = ConfigDict(defer_build=True, ser_json_inf_nan="constants")

    baseline: list[Characteristic] = []
    patterns: list[tuple[str, int]] = []  # Those checked, in words, each with its `case_only`.
    are_findings: bool = False
    has_controls: bool = False
    checks: list[Check] = []

    @classmethod
    def of(cls, run: Run) -> "DesignResults":
        """Load them. A study of a log has none, nor has one of release 0.1.0."""
        is_stored = run.arrays.filter(name=_NAME).exists()
        return cls.model_validate_json(load_result(run, _NAME)) if is_stored else cls()

    @classmethod
    def computed(cls, study: ClaimsInput, result: MiningResult, progress: Progress) -> "DesignResults":
        """Compute them, and add to the result's notes what could not be done."""
        checked, items = check(result, progress=progress), formatting.distinctly_named(result.sequences.items)
        result.notes.extend(checked.notes)
        chosen = result.patterns.take(np.array(checked.rows, np.int64))
        names = [formatting.codes_in_words(steps, items) for steps in chosen.rows()]
        return cls(
            baseline=baseline(study),
            patterns=list(zip(names, (chosen.case - chosen.both).tolist(), strict=True)),
            are_findings=checked.are_findings,
            has_controls=study.query.has_controls,
            checks=checked.checks,
        )

    def added_to(self, computed: Computed, run: Run) -> Computed:
        def save() -> None:
            computed.save()
            save_result(run, _NAME, self.model_dump_json().encode())

        return replace(computed, save=save)

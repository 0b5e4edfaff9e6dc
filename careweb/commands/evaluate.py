"""`careweb evaluate`: measures a detector's scores against labels."""

import argparse
import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from careweb.analyses.logs import read_options
from careweb.analyses.messages import note
from careweb.analyses.sources import refusals_about
from careweb.commands.log_input import add_table_options
from careweb.commands.output import add_out_option, write_text
from careweb.errors import Refusal
from mining.engines.anomaly.labels import CARE_PROBLEM, DATA_ERROR, LabelOptions, read_labels, read_scores
from mining.engines.logs.readers.options import TableOptions
from mining.engines.stats import accuracy
from mining.engines.words import counted, listed


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scores", type=Path, metavar="SCORES", help="case,score,flagged, as detect writes")
    parser.add_argument("labels", type=Path, metavar="LABELS", help="case,anomalous (1 or 0), and maybe kind")
    add_out_option(parser)
    add_table_options(parser)


def run(args: argparse.Namespace) -> None:
    options = read_options(vars(args))
    with refusals_about(args.scores):
        scores = read_scores(args.scores, options)
    with refusals_about(args.labels):
        labels, kinds = read_labels(
            args.labels, LabelOptions(**options.model_dump(include=set(TableOptions.model_fields)))
        )
    if not scores.cases:
        raise Refusal(f"{args.scores} has no scores, only a header.")
    if not labels:
        raise Refusal(
            f"{args.labels} labels no case. Give each labelled case 1 for anomalous or 0 for normal."
        )
    labelled = np.array([case in labels for case in scores.cases], bool)
    if not labelled.any():
        raise Refusal("No case has both a score and a label. Check that both files use the same identifiers.")
    if unscored := sorted(labels.keys() - set(scores.cases)):
        note(f"Left out {counted(len(unscored), 'labelled case')} with no score: {listed(unscored, 5)}.")

    sample = accuracy.Sample.unweighted(np.array([labels[case] for case in scores.cases if case in labels]))
    score, flagged = scores.score[labelled], scores.flagged[labelled]
    measures = accuracy.measures(sample, flagged)
    kind = np.array([kinds.get(case, "") for case in scores.cases])[labelled]
    cells = np.bincount(accuracy.cell_of(sample.anomalous, flagged), minlength=4).tolist()
    figures: dict[str, object] = {
        **{name: estimate and estimate.value for name, estimate in measures.items()},
        **_ranking_measures(sample, score, kind),
        **dict(zip(accuracy.CELLS, cells, strict=True)),
        "labelled": int(labelled.sum()),
        "unlabelled": int((~labelled).sum()),
        "labels_without_score": len(unscored),
        "intervals": {
            name: estimate and [estimate.low, estimate.high] for name, estimate in measures.items()
        },
    }
    if scores.priority is not None:
        figures["priority"] = _ranking_measures(sample, scores.priority[labelled], kind)
    elif scores.has_priority_column:
        note("Left out the column “priority”, which does not have a number for each case.")
    if (kind != "").any():
        figures["kinds"] = {
            it: {"labelled": int((kind == it).sum()), "flagged": int(flagged[kind == it].sum())}
            for it in (CARE_PROBLEM, DATA_ERROR)
        }
    write_text(json.dumps(figures, indent=2) + "\n", args.out)


def _ranking_measures(
    sample: accuracy.Sample, ranked: NDArray[np.float64], kind: NDArray[np.str_]
) -> dict[str, float | None]:
    curve = accuracy.curve(sample, ranked)
    figures = {
        "average_precision": curve.average_precision if curve else None,
        "best_f1": float(curve.f1.max()) if curve else None,
        "roc_area": accuracy.roc_area(sample, ranked),
    }
    if (kind != "").any():
        care = accuracy.curve_among(sample, ranked, kind == CARE_PROBLEM, ~sample.anomalous | (kind != ""))
        figures["care_average_precision"] = care.average_precision if care else None
    return figures

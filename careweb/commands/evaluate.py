"""`careweb evaluate`: measures a detector's scores against labels."""

import argparse
import json
from pathlib import Path

import numpy as np

from careweb.commands.log_input import add_table_options, read_options, refusals_about
from careweb.commands.output import add_out_option, note, write_text
from careweb.errors import Refusal
from mining.engines.anomaly.labels import LabelOptions, read_labels, read_scores
from mining.engines.logs.readers.options import TableOptions
from mining.engines.stats import accuracy
from mining.engines.words import counted, listed


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scores", type=Path, metavar="SCORES", help="case,score,flagged, as detect writes")
    parser.add_argument("labels", type=Path, metavar="LABELS", help="case,anomalous, with 1 or 0")
    add_out_option(parser)
    add_table_options(parser)


def run(args: argparse.Namespace) -> None:
    options = read_options(args)
    with refusals_about(args.scores):
        scores = read_scores(args.scores, options)
    with refusals_about(args.labels):
        labels = read_labels(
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
    measures, curve = accuracy.measures(sample, flagged), accuracy.curve(sample, score)
    cells = np.bincount(accuracy.cell_of(sample.anomalous, flagged), minlength=4).tolist()
    figures = {
        **{name: estimate and estimate.value for name, estimate in measures.items()},
        "average_precision": curve and curve.average_precision,
        "best_f1": curve and float(curve.f1.max()),
        "roc_area": accuracy.roc_area(sample, score),
        **dict(zip(accuracy.CELLS, cells, strict=True)),
        "labelled": int(labelled.sum()),
        "unlabelled": int((~labelled).sum()),
        "labels_without_score": len(unscored),
        "intervals": {
            name: estimate and [estimate.low, estimate.high] for name, estimate in measures.items()
        },
    }
    write_text(json.dumps(figures, indent=2) + "\n", args.out)

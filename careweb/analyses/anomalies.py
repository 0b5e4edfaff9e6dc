"""`detect`: a score, a priority, a flag and a reason for each case."""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack, overload

import numpy as np
import polars as pl

from careweb.analyses.calls import Options, analysis, parameters_from
from careweb.analyses.keywords import DetectKeywords, PandasTables, PolarsTables, Tables
from careweb.analyses.logs import Loaded, load_log
from careweb.analyses.messages import note, option, warn
from careweb.analyses.outputs import write_table
from careweb.analyses.sources import refusals_about, table_of
from careweb.errors import Refusal
from mining.engines.anomaly import detection
from mining.engines.anomaly.parameters import DEFAULT_SHARE, PAPER_THETA, AnomalyParameters
from mining.engines.logs.event_log import EventLog
from mining.engines.words import counted, listed, part_of_whole

if TYPE_CHECKING:
    import pandas as pd

    from mining.engines.anomaly.priority.detector import Review

_THRESHOLDS = ("theta", "share", "cases")


@overload
def detect(log: PolarsTables, **options: Unpack[DetectKeywords]) -> pl.DataFrame: ...
@overload
def detect(log: PandasTables, **options: Unpack[DetectKeywords]) -> pd.DataFrame: ...
@analysis(DetectKeywords)
def detect(log: Tables, **options: Unpack[DetectKeywords]) -> pl.DataFrame | pd.DataFrame:
    """Score how unusual each case is: `case`, `score`, `flagged`, `reason`, `priority`, `category`.

    It flags a `share` of the cases (0.05), a number of `cases`, or those with a `strong` deviation in care.
    `train` is a log to learn what is normal from, and `verdicts` says which deviations mattered in a review.
    The methods "paper" and "edit" give the first four columns. `sweep` returns instead what those two flag at
    each k and θ, and with `labels` how well that agrees with them. The log is read as by `read`.
    """
    parameters = _sweep_parameters(options) if options.get("sweep") else _parameters(options)
    loaded = load_log(log, options)
    if options.get("sweep"):
        table = _sweep(loaded.log, parameters, options)
        write_table(table, options.get("out"))
        return loaded.result(table)
    train = None
    if "train" in options:  # It gets the steps of the first log, whose recipe is the one to save.
        same = {**options, "save_recipe": None}
        train = load_log(options["train"], same, name="train", settings=loaded.settings).log
    review = _review(loaded, options) if parameters.method == "context" else None
    findings = detection.detect(loaded.log, parameters, train, review)
    columns = {
        "case": loaded.log.case_ids,
        "score": findings.score,
        "flagged": findings.flagged,
        "reason": [reason or None for reason in findings.reasons],
    }
    if findings.priority is not None and findings.category:
        columns |= {"priority": findings.priority, "category": [it or None for it in findings.category]}
    texts = dict.fromkeys(columns.keys() & {"reason", "category"}, pl.String)
    write_table(table := pl.DataFrame(columns, schema_overrides=texts), options.get("out"))
    note(f"Flagged {part_of_whole(int(findings.flagged.sum()), loaded.log.case_count)}: {findings.rule}.")
    return loaded.result(table)


def _review(loaded: Loaded, options: Options) -> Review:
    from mining.engines.anomaly.priority.detector import Review
    from mining.engines.anomaly.priority.model import Stakes

    stakes = Stakes.of(loaded.settings) if loaded.settings else Stakes()
    if "verdicts" not in options:
        return Review(stakes, {})
    from mining.engines.anomaly.labels import read_verdicts
    from mining.engines.logs.readers.options import TableOptions

    place = {case: place for place, case in enumerate(loaded.log.case_ids)}
    with refusals_about(file := table_of(options["verdicts"], "verdicts", "case", "verdict")):
        verdicts = read_verdicts(file, TableOptions(skip_bad_rows=loaded.columns.skip_bad_rows), place)
    return Review(stakes, {place[case]: it for case, it in verdicts.items()})


def _parameters(options: Options) -> AnomalyParameters:
    parameters = parameters_from(options, AnomalyParameters)
    thresholds = _thresholds(options)
    if len(thresholds) > 1:
        raise Refusal(f"{' and '.join(thresholds)} each say how many cases to flag. Give one of them.")
    if "labels" in options:
        raise Refusal(f"{option('labels')} is for {option('sweep', True)}.")
    if options.get("strong") and not parameters.by_priority:
        other = "rank_by" if parameters.method == "context" else "method"
        raise Refusal(f"{option('strong', True)} flags by priority. Leave out {option(other)}.")
    if parameters.method != "context":
        if "verdicts" in options or options.get("rank_by") == "priority":
            raise Refusal(
                "Only the default method has a priority, and learns from verdicts. "
                f"Leave out {option('method')}."
            )
        return parameters if thresholds else parameters_from(options, AnomalyParameters, theta=PAPER_THETA)
    paper = option("method", "paper")
    if "theta" in options:
        raise Refusal(
            f"{option('theta')} is for the similarity methods. "
            f"Add {paper}, or use {option('share')} or {option('cases')}."
        )
    if unused := [option(name) for name in ("k", "resolution") if name in options]:
        warn(f"Not used, as only {paper} and edit have a use for it: {', '.join(unused)}.")
    return parameters if thresholds else parameters_from(options, AnomalyParameters, share=DEFAULT_SHARE)


def _thresholds(options: Options) -> list[str]:
    """Name the given options that say how many cases to flag."""
    strong = [option("strong", True)] if options.get("strong") else []
    return [option(name) for name in _THRESHOLDS if name in options] + strong


def _sweep_parameters(options: Options) -> AnomalyParameters:
    stray = [option(name) for name in ("train", "verdicts", "rank_by") if name in options]
    if stray := stray + _thresholds(options):
        raise Refusal(f"A sweep tries every θ by cross-validation. Leave out {stray[0]}.")
    parameters = parameters_from({"method": "paper", **options}, AnomalyParameters)
    if parameters.method == "context":
        raise Refusal(f"A sweep is of the similarity methods. Leave out {option('method')}.")
    return parameters


def _sweep(log: EventLog, parameters: AnomalyParameters, options: Options) -> pl.DataFrame:
    """Return a row for each similarity method, k and θ."""
    from mining.engines.anomaly.paper.study import THETAS, run_study
    from mining.engines.stats import accuracy

    labels = _labels(log, options) if "labels" in options else None
    sweep = run_study(log, parameters, sweep=True).sweep
    method, k, theta = np.indices(sweep.flagged.shape).reshape(3, -1)
    columns = {
        "method": pl.Series(sweep.measures).gather(method),
        "k": np.array(sweep.ks)[k],
        "theta": THETAS[theta],
        "flagged": sweep.flagged.ravel(),
        "share": (sweep.flagged.ravel() / log.case_count).round(6),
        "clusters": sweep.cluster_counts[method, k].astype(np.int64),
    }
    if labels:
        sample = accuracy.Sample.unweighted(np.array(list(labels.values())))
        agreement = accuracy.agreement_by_threshold(sample, sweep.normality[..., list(labels)], THETAS)
        columns["agreement"] = agreement.ravel().round(6)
    return pl.DataFrame(columns)


def _labels(log: EventLog, options: Options) -> dict[int, bool]:
    """Return whether each labelled case is anomalous, by its place in the log."""
    from mining.engines.anomaly.labels import LabelOptions, read_labels

    with refusals_about(file := table_of(options["labels"], "labels", "case", "anomalous")):
        labels = read_labels(file, LabelOptions(skip_bad_rows=bool(options.get("skip_bad_rows")))).anomalous
        placed = {place: labels[case] for place, case in enumerate(log.case_ids) if case in labels}
        if not placed:
            raise Refusal("No case of the log has a label. Check that both use the same identifiers.")
    if others := sorted(labels.keys() - set(log.case_ids)):
        warn(f"Left out {counted(len(others), 'labelled case')} that the log lacks: {listed(others, 5)}.")
    return placed

"""Files with a row a case: labels, and a detector's scores."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mining.engines.logs import synonyms
from mining.engines.logs.columns import named_column, required_column
from mining.engines.logs.faults import Faults
from mining.engines.logs.options import ReadOptions
from mining.engines.logs.refusals import quoted
from mining.engines.logs.tables import Table, read_table

ANOMALOUS = [
    "anomalous",
    "is anomalous",
    "anomaly",
    "is anomaly",
    "abnormal",
    "label",
    "ground truth",
    "truth",
]
FLAGGED = ["flagged", "flag", "predicted"]
SCORE = ["score", "anomaly score"]
_YES = [
    "1",
    "1.0",
    "1,0",
    "true",
    "t",
    "yes",
    "y",
    "anomalous",
    "anomaly",
    "abnormal",
    "vrai",
    "wahr",
    "waar",
]
_NO = ["0", "0.0", "0,0", "false", "f", "no", "n", "normal", "faux", "falsch", "onwaar"]
_UNLABELLED = ["na", "n/a", "nan", "null", "?", "unsure", "unknown"]


@dataclass(frozen=True, eq=False)
class Scores:
    cases: list[str]
    score: NDArray[np.float64]
    flagged: NDArray[np.bool_]


def label_table(path: Path, options: ReadOptions) -> Table:
    return read_table(path, options, names=[*synonyms.CASE, *ANOMALOUS])


def label_columns(table: Table, case: str | None = None, anomalous: str | None = None) -> tuple[str, str]:
    """As named, or else guessed."""
    return _column(table, "case", case, synonyms.CASE), _column(table, "anomalous", anomalous, ANOMALOUS)


def labels_in(table: Table, columns: tuple[str, str], faults: Faults) -> dict[str, bool]:
    """Whether each case is anomalous. An empty cell is no label, and rows with faults are left out."""
    cases, texts = (table.frame[column] for column in columns)
    answers = _yes_or_no(
        texts.set(texts.str.to_lowercase().is_in(_UNLABELLED).fill_null(False), None), faults
    )
    faults.add(cases.is_null() & answers.is_not_null(), "it names no case")
    rows = pl.DataFrame({"case": cases, "answer": answers})
    disputed = rows.select(pl.col("answer").drop_nulls().n_unique().over("case") > 1).to_series()
    faults.add(disputed, lambda row: f"case {quoted(cases[row])} is labelled both normal and anomalous")
    return dict(rows.filter(faults.good).drop_nulls().iter_rows())


def read_labels(path: Path, options: ReadOptions) -> dict[str, bool]:
    table = label_table(path, options)
    faults = Faults(table)
    labels = labels_in(table, label_columns(table), faults)
    faults.refuse_unless(options.skip_bad_rows)
    return labels


def read_scores(path: Path, options: ReadOptions) -> Scores:
    table = read_table(path, options, names=[*synonyms.CASE, *SCORE, *FLAGGED])
    wanted = {"case": synonyms.CASE, "score": SCORE, "flagged": FLAGGED}
    cases, texts, flags = (
        table.frame[required_column(table.columns, names, it)] for it, names in wanted.items()
    )
    faults = Faults(table)
    faults.add(cases.is_null(), "it names no case")
    faults.add(~cases.is_first_distinct(), lambda row: f"case {quoted(cases[row])} has an earlier row")
    score = texts.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).fill_nan(None)
    faults.add(score.is_null(), lambda row: f"its score, {quoted(texts[row] or '')}, is not a number")
    flagged = _yes_or_no(flags, faults)
    faults.add(flagged.is_null(), "it does not say whether the case is flagged")
    faults.refuse_unless(options.skip_bad_rows)
    good = faults.good
    return Scores(
        cases.filter(good).to_list(), score.filter(good).to_numpy(), flagged.filter(good).to_numpy()
    )


def _column(table: Table, field: str, name: str | None, guesses: list[str]) -> str:
    return (
        named_column(table.columns, name, field) if name else required_column(table.columns, guesses, field)
    )


def _yes_or_no(texts: pl.Series, faults: Faults) -> pl.Series:
    meanings = dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False)
    answers = texts.str.to_lowercase().replace_strict(meanings, default=None, return_dtype=pl.Boolean)
    unknown = answers.is_null() & texts.is_not_null()
    faults.add(unknown, lambda row: f"{quoted(texts[row])} under {quoted(texts.name)} is neither 1 nor 0")
    return answers

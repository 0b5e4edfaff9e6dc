"""Files with a row a case: labels, verdicts, and a detector's scores."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mining.engines.logs.readers import synonyms
from mining.engines.logs.readers.columns import guess_column, key_of, named_column, required_column
from mining.engines.logs.readers.input_files import Files
from mining.engines.logs.readers.options import TableOptions
from mining.engines.logs.readers.preview_schema import Preview
from mining.engines.logs.readers.row_errors import RowErrors
from mining.engines.logs.readers.table_preview import TrialImport, preview_table
from mining.engines.logs.readers.tables import Table, read_table
from mining.engines.parameters import InvalidParameter, parameter
from mining.engines.words import counted, listed, quoted

# What each verdict says of a case's reasons: 1 is that they matter, and -1 that they do not.
LESSONS = {
    "care problem": 1.0,
    "justified deviation": -1.0,
    "data error": -1.0,
    "normal": -1.0,
    "unsure": 0.0,
}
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
VERDICT = ["verdict", "judgement", "review"]
KIND = ["kind", "category", "type", "kind of anomaly", "anomaly type", *VERDICT]
CARE_PROBLEM, DATA_ERROR = "care_problem", "data_error"
_KINDS = {  # By `key_of`. Any other text is no kind, so that a file can have kinds of its own.
    **dict.fromkeys(["careproblem", "care"], CARE_PROBLEM),
    **dict.fromkeys(["dataerror", "data", "recording", "recordingerror", "errorofrecording"], DATA_ERROR),
}
_LABEL_NAMES = [*synonyms.CASE, *ANOMALOUS]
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
class ScoreFile:
    cases: list[str]
    score: NDArray[np.float64]
    flagged: NDArray[np.bool_]
    priority: NDArray[np.float64] | None  # None if no such column has a number for each case.
    has_priority_column: bool


class Labels(NamedTuple):
    """A file's labels, by case."""

    anomalous: dict[str, bool]
    kinds: dict[str, str]  # `CARE_PROBLEM` or `DATA_ERROR`, for the labelled cases that have a kind.


class LabelOptions(TableOptions):
    case: str | None = parameter(None, "Case", "The column with each case’s identifier or pseudonym")
    anomalous: str | None = parameter(None, "Anomalous", "The column with 1 for anomalous and 0 for normal")
    category: str | None = parameter(None, "Kind", "The column, if any, with “care problem” or “data error”")


# Given the cases of a file that the log lacks, returns those whose rows are passed over, and are no fault.
Excused = Callable[[list[str]], Collection[str]]


def read_labels(
    path: Files, options: LabelOptions, known: Collection[str] | None = None, excused: Excused = lambda _: ()
) -> Labels:
    """Return each case's label. Given the `known` cases, a row about any other is an error."""
    table = read_table(path, options, names=_LABEL_NAMES)
    faults = RowErrors(table)
    labels = _labels_in(table, _with_columns(table, options), faults, known, excused)
    faults.refuse_unless(options.skip_bad_rows)
    return labels


def preview_labels(path: Path, options: LabelOptions, known: Collection[str], excused: Excused) -> Preview:
    def attempt(table: Table, options: LabelOptions) -> TrialImport:
        faults = RowErrors(table)
        labels, kinds = _labels_in(table, options, faults, known, excused)
        notes = [f"It labels {counted(len(labels), 'case')}, {sum(labels.values()):,} of them as anomalous."]
        if options.category:
            care, errors = (list(kinds.values()).count(it) for it in (CARE_PROBLEM, DATA_ERROR))
            notes.append(
                f"Under {quoted(options.category)} it names {counted(care, 'care problem')} and "
                f"{counted(errors, 'data error')}. Any other text there, and a care problem that is labelled "
                "normal, is no kind."
            )
        return TrialImport(options, faults.first_rows(), faults.count, {"notes": notes})

    return preview_table(path, options, _LABEL_NAMES, attempt, _with_columns)


def read_verdicts(path: Files, options: TableOptions, known: Collection[str]) -> dict[str, float]:
    """Return what each case's verdicts teach, on average. A row with no verdict is passed over."""
    table = read_table(path, options, names=[*synonyms.CASE, *VERDICT])
    cases = table.frame[required_column(table.columns, synonyms.CASE, "case")]
    texts = table.frame[required_column(table.columns, VERDICT, "verdict")]
    spelled = (
        texts.str.to_lowercase().str.replace_all(r"[\s_-]+", " ").replace("justified", "justified deviation")
    )
    lessons = spelled.replace_strict(LESSONS, default=None, return_dtype=pl.Float64)
    faults, is_given = RowErrors(table), texts.is_not_null()
    faults.add(is_given & lessons.is_null(), lambda row: f"{quoted(texts[row])} is none of {listed(LESSONS)}")
    is_known = cases.is_in(list(known)).fill_null(False)
    faults.add(is_given & ~is_known, lambda row: f"the log has no case {quoted(cases[row] or '')}")
    faults.refuse_unless(options.skip_bad_rows)
    rows = pl.DataFrame({"case": cases, "lesson": lessons}).filter(faults.good).drop_nulls()
    return dict(rows.group_by("case").mean().iter_rows())


def read_scores(path: Files, options: TableOptions) -> ScoreFile:
    table = read_table(path, options, names=[*synonyms.CASE, *SCORE, *FLAGGED])
    wanted = {"case": synonyms.CASE, "score": SCORE, "flagged": FLAGGED}
    cases, texts, flags = (
        table.frame[required_column(table.columns, names, it)] for it, names in wanted.items()
    )
    faults = RowErrors(table)
    faults.add(cases.is_null(), "it names no case")
    faults.add(~cases.is_first_distinct(), lambda row: f"case {quoted(cases[row])} has an earlier row")
    score = _numbers(texts)
    faults.add(score.is_null(), lambda row: f"its score, {quoted(texts[row] or '')}, is not a number")
    flagged = _yes_or_no(flags, faults)
    faults.add(flagged.is_null(), "it does not say whether the case is flagged")
    faults.refuse_unless(options.skip_bad_rows)
    good = faults.good
    name = guess_column(table.columns, ["priority"])
    priority = _numbers(table.frame[name].filter(good)) if name else None
    return ScoreFile(
        cases.filter(good).to_list(),
        score.filter(good).to_numpy(),
        flagged.filter(good).to_numpy(),
        None if priority is None or priority.has_nulls() else priority.to_numpy(),
        bool(name),
    )


def _numbers(texts: pl.Series) -> pl.Series:
    return texts.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).fill_nan(None)


def _with_columns(table: Table, options: LabelOptions) -> LabelOptions:
    """Return the options with their columns as named, or else guessed."""
    case = _column(table, "case", options.case, synonyms.CASE)
    anomalous = _column(table, "anomalous", options.anomalous, ANOMALOUS)
    others = [it for it in table.columns if it not in (case, anomalous)]
    named = options.category and named_column(table.columns, options.category, "category")
    category = named or guess_column(others, KIND)
    return options.model_copy(update={"case": case, "anomalous": anomalous, "category": category})


def _labels_in(
    table: Table, options: LabelOptions, faults: RowErrors, known: Collection[str] | None, excused: Excused
) -> Labels:
    """Return a table's labels. An empty cell is no label, and rows with errors are left out."""
    cases, texts = table.frame[str(options.case)], table.frame[str(options.anomalous)]
    if known is not None:
        is_known = cases.is_in(list(known))
        if len(named := cases.drop_nulls()) and not is_known.any():
            raise InvalidParameter(
                "case",
                f"This log has none of the cases under {quoted(cases.name)}, such as {quoted(named[0])}. "
                "The file may be for another log, or its cases may be in another column.",
            )
        is_excused = cases.is_in(list(excused(cases.filter(~is_known).to_list()))).fill_null(False)
        texts = texts.set(is_excused, None)
        faults.add(~is_known & ~is_excused, lambda row: f"the log has no case {quoted(cases[row])}")
    answers = _yes_or_no(
        texts.set(texts.str.to_lowercase().is_in(_UNLABELLED).fill_null(False), None), faults
    )
    faults.add(cases.is_null() & answers.is_not_null(), "it names no case")
    rows = pl.DataFrame({"case": cases, "answer": answers})
    disputed = rows.select(pl.col("answer").drop_nulls().n_unique().over("case") > 1).to_series()
    faults.add(disputed, lambda row: f"case {quoted(cases[row])} is labelled both normal and anomalous")
    labels = dict(rows.filter(faults.good).drop_nulls().iter_rows())
    if not options.category:
        return Labels(labels, {})
    texts = table.frame[options.category]
    meanings = {text: _KINDS.get(key_of(text)) for text in texts.drop_nulls().unique()}
    kinds = texts.replace_strict(meanings, default=None, return_dtype=pl.String)
    rows = rows.with_columns(kind=kinds).filter(faults.good).drop_nulls()
    rows = rows.filter(pl.col("answer") | (pl.col("kind") == DATA_ERROR))
    # "care_problem" sorts first: a case with a row of each kind is a care problem.
    return Labels(labels, dict(rows.group_by("case").agg(pl.col("kind").min()).iter_rows()))


def _column(table: Table, field: str, name: str | None, guesses: list[str]) -> str:
    return (
        named_column(table.columns, name, field) if name else required_column(table.columns, guesses, field)
    )


def _yes_or_no(texts: pl.Series, faults: RowErrors) -> pl.Series:
    meanings = dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False)
    answers = texts.str.to_lowercase().replace_strict(meanings, default=None, return_dtype=pl.Boolean)
    unknown = answers.is_null() & texts.is_not_null()
    faults.add(unknown, lambda row: f"{quoted(texts[row])} under {quoted(texts.name)} is neither 1 nor 0")
    return answers

"""The keywords of each analysis, for editors and type checkers. They are the commands' options."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from datetime import date, timedelta, tzinfo
from os import PathLike
from typing import TYPE_CHECKING, Any, BinaryIO, Literal, TypeAlias, TypedDict

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

FilePath: TypeAlias = "str | PathLike[str]"
PathOrPolars: TypeAlias = "FilePath | pl.DataFrame | pl.LazyFrame"
Table: TypeAlias = "PathOrPolars | pd.DataFrame"
# One table, the parts of one, or related tables by name.
PolarsTables: TypeAlias = "PathOrPolars | Sequence[PathOrPolars] | Mapping[str, PathOrPolars]"
PandasTables: TypeAlias = "pd.DataFrame | Sequence[pd.DataFrame] | Mapping[str, pd.DataFrame]"
Tables: TypeAlias = "PolarsTables | PandasTables"
Texts: TypeAlias = "str | Collection[str]"
Codes: TypeAlias = "str | int | Collection[str | int]"
Heat: TypeAlias = Literal["patients", "elapsed", "wait", "duration"]


class ReadingKeywords(TypedDict, total=False):
    case: str
    start: str
    end: str
    start_clock: str
    end_clock: str
    result: Texts
    resource: str
    lifecycle: str
    instance: str
    status: str
    file_order: bool
    timezone: str | tzinfo
    day_first: bool
    month_first: bool
    year_first: bool
    time_unit: str
    decimal_mark: Literal["point", "comma"]
    encoding: str
    sheet: str
    skip_bad_rows: bool
    recipe: FilePath
    save_recipe: FilePath
    activities: Table | Mapping[str, str]


class ReadKeywords(ReadingKeywords, total=False):
    activity: str
    all_columns: bool
    out: FilePath | BinaryIO


class DetectKeywords(ReadingKeywords, total=False):
    activity: str
    train: Tables
    verdicts: Table | Mapping[Any, str]
    method: Literal["context", "paper", "edit"]
    rank_by: Literal["priority", "score"]
    share: float
    cases: int
    strong: bool
    resolution: Literal["exact", "hours", "days"]
    theta: float
    k: int
    folds: int
    seed: int
    sweep: bool
    labels: Table | Mapping[Any, bool | int]
    out: FilePath | BinaryIO


class PathwayKeywords(ReadingKeywords, total=False):
    activity: str
    detail: int | Literal["auto"]
    heat: Heat
    merging: Literal["strict", "literal", "activity"]
    concurrent: Texts
    sequential: Texts
    cuts: Texts
    out: FilePath


class ConformKeywords(ReadingKeywords, total=False):
    activity: str
    effort: int
    match: Mapping[str, str] | Texts
    out: FilePath | BinaryIO


class IndicatorKeywords(ReadingKeywords, total=False):
    after: Texts
    activity: Texts
    within: str | timedelta
    definition: FilePath | Mapping[str, Any]
    by: Literal["day", "week", "month", "quarter", "year"]
    better: Literal["higher", "lower"]
    target: float
    change: str | date | Collection[str | date]
    drivers: bool
    activity_column: str
    out: FilePath | BinaryIO


class ClaimsKeywords(TypedDict, total=False):
    export: FilePath | Sequence[FilePath]
    diagnoses: Tables
    periods: Tables
    patients: Tables
    stays: Tables
    drugs: Tables
    codes: Tables
    outcome: Codes
    atc: Codes
    window: int
    design: Literal["case-time-control", "case-crossover"]
    washout: int
    stable_days: int
    lag: int
    outcome_setting: Literal["any", "inpatient"]
    clean_days: int
    min_age: int
    max_age: int
    sex: Literal["any", "female", "male"]
    prior_diagnoses: Codes
    prior_days: int
    excluded_diagnoses: Codes
    excluded_drugs: Codes
    exclusion_days: int
    exposure: Literal["deliveries", "supply"]
    grace_days: int
    sets: Texts
    item: Literal["group", "product", "ingredient", "atc5", "atc4", "atc3", "atc2", "atc1"]
    switches: int
    switch_direction: Literal["any", "to-generic", "to-brand"]
    switch_scope: Literal["any", "group"]
    max_gap: int
    max_span: int
    age_groups: int | Collection[int]
    negative_controls: Codes
    placebo: bool
    sensitivity: FilePath
    baseline: FilePath
    checks: FilePath


class LogPatternKeywords(TypedDict, total=False):
    outcome_activity: Texts
    group: Table | Collection[str | int]
    group_criteria: FilePath | Mapping[str, Any] | Sequence[Mapping[str, Any]]
    group_attribute: str
    group_value: str | int
    steps: Literal["auto", "activities", "results", "delays", "all"]
    result_limits: str
    window_hours: float
    max_gap_hours: float
    max_span_hours: float
    findings: bool


class PatternKeywords(ClaimsKeywords, LogPatternKeywords, ReadingKeywords, total=False):
    activity: str
    task: Literal["case-crossover", "frequent", "closed", "maximal", "rare", "emerging"]
    min_support: int
    min_length: int
    max_length: int
    required: Codes
    forbidden: Codes
    rare_from: int
    growth: float
    rules: FilePath
    route: Literal["auto", "counts", "candidates", "full"]
    time_limit: int
    permutations: int
    seed: int
    bundle: FilePath
    out: FilePath | BinaryIO

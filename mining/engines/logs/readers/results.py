"""Reads each row's result from one column or several, with numbers spelled one way."""

from collections.abc import Sequence

import polars as pl

from mining.engines.logs.measurements import read_measurements
from mining.engines.logs.readers.columns import key_of
from mining.engines.logs.readers.log_builder import Coded, coded
from mining.engines.logs.readers.options import DecimalMark
from mining.engines.logs.readers.refusals import Ambiguous
from mining.engines.logs.readers.synonyms import RESULT
from mining.engines.logs.readers.tables import Table
from mining.engines.logs.readers.times import without_blanks
from mining.engines.words import quoted

_SIGN = r"^[<>≤≥=]*\s?[-+]?"
_SPACE = "[ '’\u00a0\u202f]"
_WITH_POINT = _SIGN + rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:(?:,|{_SPACE})[0-9]{{3}})+)(?:\.[0-9]+)?$"
_WITH_COMMA = _SIGN + rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:(?:\.|{_SPACE})[0-9]{{3}})+)(?:,[0-9]+)?$"
_COMMA_OR_GROUPS = rf"[0-9](?:,|{_SPACE}|\.[0-9]{{3}}\.)[0-9]"
_MAY_BE_FLAGGED = _SIGN + r"[0-9][0-9.,]* ?[HL]$"


def columns_named_as_activities(columns: Sequence[str], activities: pl.Series) -> dict[str, list[str]]:
    """Return the columns named as an activity, such as a laboratory test, with its spellings."""
    general = {"", *map(key_of, RESULT)}
    if not (columns := [column for column in columns if key_of(column) not in general]):
        return {}
    spellings: dict[str, list[str]] = {}
    for activity in activities.unique().drop_nulls():
        spellings.setdefault(key_of(activity), []).append(activity)
    return {column: spellings[key_of(column)] for column in columns if key_of(column) in spellings}


def read_results(
    table: Table, columns: Sequence[str], activities: pl.Series, mark: DecimalMark | None
) -> pl.Series:
    """Return each row's result. Several values become "a=1; b=2".

    A column named as an activity serves that activity alone.
    """
    if not columns:
        return pl.repeat(None, table.frame.height, dtype=pl.String, eager=True)
    owners = columns_named_as_activities(columns, activities)
    cells = []
    for name in columns:
        column = table.frame[name] if len(columns) == 1 and not owners else without_blanks(table.frame[name])
        cells.append(
            column.set(~activities.is_in(owners[name]).fill_null(False), None) if name in owners else column
        )
    frame = pl.DataFrame(with_decimal_points(table, cells, mark))
    if len(columns) == 1:
        return frame.to_series()
    result = frame.select(pl.coalesce(pl.all())).to_series()
    several = frame.select(pl.sum_horizontal(pl.all().is_not_null()) > 1).to_series()
    if several.any():
        pairs = [pl.lit(f"{name}=") + pl.col(name) for name in columns]
        joined = frame.select(pl.concat_str(pairs, separator="; ", ignore_nulls=True)).to_series()
        result = joined.zip_with(several, result)
    return result


def with_flags_in_brackets(results: Coded, activities: pl.Series) -> Coded:
    """Respell "120 H" as "120 (H)" where the letter is a laboratory's flag, and not hours or litres.

    It is, if its activity also has bare numbers or the other letter, and no result in any other unit.
    """
    names = results.names
    is_doubtful = names.str.contains(_MAY_BE_FLAGGED)
    if not is_doubtful.any():
        return results
    units = pl.Series(read_measurements(names.to_list()).units.tolist(), dtype=pl.String)
    units = units.set(~(is_doubtful | (units != "") | names.str.contains("[0-9]$")), None)
    rows = pl.DataFrame({"activity": activities, "unit": units.gather(results.codes)})
    unit = pl.col("unit").drop_nulls()
    has_flags = (unit.is_in(["", "H", "L"]).all() & (unit.n_unique() > 1)).over("activity")
    is_flag = (rows.select(has_flags).to_series() & is_doubtful.gather(results.codes)).fill_null(False)
    bracketed = names.str.replace(" ?([HL])$", " ($1)").gather(results.codes)
    return coded(bracketed.zip_with(is_flag, names.gather(results.codes)))


def with_decimal_points(
    table: Table, columns: Sequence[pl.Series], mark: DecimalMark | None
) -> list[pl.Series]:
    """Respell numbers with a point and no grouping. The columns' other numbers tell what 1,234 means."""
    texts = pl.concat([column.drop_nulls().unique(maintain_order=True).rename("") for column in columns])
    if mark != "comma" and not texts.str.contains(_COMMA_OR_GROUPS).any():
        return list(columns)
    texts = texts.unique(maintain_order=True)
    texts = texts.filter(~texts.is_in(list(table.typed_numbers)))
    fits_point, fits_comma = texts.str.contains(_WITH_POINT), texts.str.contains(_WITH_COMMA)
    has_points, has_commas = (fits_point & ~fits_comma).any(), (fits_comma & ~fits_point).any()
    if mark is None and has_points == has_commas:
        for text in texts.filter(fits_point & fits_comma & texts.str.contains(",", literal=True)).head(1):
            index = min(index for column in columns for index in (column == text).arg_true().head(1))
            readings = {"comma": text.replace(",", "."), "point": text.replace(",", "")}
            message = (
                f"{quoted(text)} in {table.place(index)} could be {readings['comma']} (a decimal comma) or "
                f"{readings['point']} (a comma between thousands). Say which is the decimal mark."
            )
            raise Ambiguous("decimal_mark", message, text, readings)
    comma_wins = mark == "comma" if mark else has_commas and not has_points
    by_comma = fits_comma if comma_wins else fits_comma & ~fits_point
    ungrouped = texts.str.replace_all(rf"([0-9]){_SPACE}", "$1")
    from_comma = ungrouped.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)
    from_point = ungrouped.str.replace_all(",", "", literal=True).zip_with(fits_point, texts)
    respelled = from_comma.zip_with(by_comma, from_point)
    changed = respelled != texts
    if not changed.any():
        return list(columns)
    return [column.replace(texts.filter(changed), respelled.filter(changed)) for column in columns]

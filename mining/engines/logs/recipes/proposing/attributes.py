"""Proposes the attributes that a table gives its cases."""

from collections.abc import Collection, Sequence

import polars as pl

from mining.engines.logs.recipes.attributes import MAIN
from mining.engines.logs.recipes.proposing import hints
from mining.engines.logs.recipes.proposing.columns import Column
from mining.engines.logs.recipes.proposing.events import label_of
from mining.engines.logs.recipes.proposing.names import noun_for
from mining.engines.logs.recipes.proposing.profiles import MIN_ROWS_TO_JUDGE, Profile, mean
from mining.engines.logs.recipes.recipe import Attribute


def facts_of(table: Profile, taken: Collection[str], prefix: str = "") -> list[Attribute]:
    """Return the attributes of a table with a row for each case or patient: all but times, ids and names."""
    times = {name for moment in table.all_moments for name in (moment.column, moment.clock)}
    attributes = [
        Attribute(name=column.name, column=prefix + column.name)
        for column in table.columns.values()
        if column.name not in {*taken, *times} and not column.is_time and _is_fact(table, column)
    ]
    if not table.birth:
        return attributes
    ages = [table.columns[each.name] for each in attributes if hints.AGE(each.name)]
    # A list of patients has one age for all of a patient's stays, so there the birth date tells it better.
    if not table.lists_people and any(each.filled >= table.birth.filled for each in ages):
        return attributes
    age = Attribute(name="age", column=prefix + table.birth.column, take="age")
    return [*(each for each in attributes if not hints.AGE(each.name)), age]


def lists_of(
    table: Profile, cases: Column, taken: Collection[str], brought: Sequence[Column]
) -> list[Attribute]:
    """Return the attributes of a table with several rows a case: the main diagnosis, and all of them."""
    free = [
        each for each in table.columns.values() if each.name not in taken and not each.is_time and each.count
    ]
    order = next((each for each in free if _orders_rows(each, cases)), None)
    free = [
        each
        for each in free
        if not (
            each is order
            or each.names_patients
            or (each.is_whole_number and each.is_unique and each.count > 5)
        )
    ]
    listed = label_of([each for each in brought if each.filled > 0.9]) or max(
        free, key=lambda each: each.distinct * (1 + each.is_words), default=None
    )
    if not listed:
        return []
    noun, order_by = noun_for(table.name), order.name if order else ""
    every = Attribute(
        name=table.name.lower() if noun else listed.name, column=listed.name, take="all", order_by=order_by
    )
    main = Attribute(
        name=f"{'main' if order else 'first'} {noun.lower() or listed.name}",
        column=listed.name,
        order_by=order_by,
    )
    return [main, every]


def _is_fact(table: Profile, column: Column) -> bool:
    if not column.count or column.names_patients or column.holds_full_names or hints.NAME(column.name):
        return False
    if column.is_words and hints.REMARK(column.name):
        return False
    is_distinct = (
        column.count >= MIN_ROWS_TO_JUDGE // (4 if table.lists_people else 2)
        and column.distinct > 0.95 * column.count
    )
    if column.is_whole_number:
        is_long = column.is_counter or column.share("^.{5}") > 0.5 or hints.ANONYMOUS(column.name)
        return not (is_distinct and is_long and column.count >= MIN_ROWS_TO_JUDGE)
    return column.is_number or not (is_distinct or _is_personal(table, column))


def _is_personal(table: Profile, column: Column) -> bool:
    """Return whether each person has a text of their own in the column, as with a name or an address."""
    if column.count < MIN_ROWS_TO_JUDGE or column.distinct < 0.4 * column.count:
        return False
    marks = [table.birth.times] if table.birth else []
    if column.is_words and not hints.ACTIVITY(column.name):
        marks += [each.cells for each in table.key_columns if not (each.is_words or each.is_unique)]
    for mark in marks:
        rows = pl.DataFrame({"person": mark, "value": column.cells}).drop_nulls()
        people = rows["person"].n_unique()
        if 0.7 * people < column.distinct and rows.n_unique() < 1.05 * people:
            return True
    return False


def _orders_rows(column: Column, cases: Column) -> bool:
    """Return whether the column numbers each case's rows from the first, or marks one as the main one."""
    if column.distinct > 100 or column.distinct < 2:
        return False
    is_first = column.keys == "1" if column.is_whole_number else column.cells.str.contains(MAIN)
    firsts = pl.DataFrame({"case": cases.keys, "is_first": is_first}).group_by("case").agg(pl.sum("is_first"))
    return mean(firsts["is_first"] == 1) > 0.8

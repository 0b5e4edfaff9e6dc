"""Moving many rows, and arrays, in and out of PostgreSQL."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from io import BytesIO
from itertools import pairwise
from typing import Any
from uuid import uuid4

import numpy as np
from django.core.exceptions import EmptyResultSet
from django.db import connection, transaction
from django.db.models import BooleanField, F, Field, Func, Model, Q, QuerySet, Value
from numpy.typing import NDArray
from psycopg import ServerCursor

from mining.models.studies import ResultArrays, Run

MANY_ROWS = 5000


def copy_rows(
    model: type[Model],
    names: Sequence[str],
    rows: Iterable[Sequence[object]],
    sent_as: Mapping[str, str] = {},
) -> None:
    """Insert with binary COPY. Values are plain Python ones, in the order of the field `names`.

    `sent_as` gives the type of any field whose values are already in PostgreSQL's binary format.
    """
    fields = [field for name in names if isinstance(field := model._meta.get_field(name), Field)]
    columns = ", ".join(connection.ops.quote_name(str(field.column)) for field in fields)
    table = connection.ops.quote_name(model._meta.db_table)
    with connection.cursor() as cursor, connection.wrap_database_errors:
        cursor.execute(f"SELECT {columns} FROM {table} LIMIT 0")
        types = [sent_as.get(name, it.type_code) for name, it in zip(names, cursor.description, strict=True)]
        with cursor.copy(f"COPY {table} ({columns}) FROM STDIN (FORMAT BINARY)") as copy:
            copy.set_types(types)
            for row in rows:
                copy.write_row(row)
        if cursor.rowcount >= MANY_ROWS:
            analyse_on_commit(model)


def cut(data: bytes, bounds: NDArray[np.int64]) -> Iterator[bytes]:
    """Yield the bytes between each bound and the next."""
    return (data[begin:end] for begin, end in pairwise(bounds.tolist()))


def analyse_on_commit(model: type[Model]) -> None:
    """Have PostgreSQL analyse the table once the transaction commits.

    Until autovacuum came round, the first pages would be planned as if the new rows were not there.
    """

    def analyse() -> None:
        with connection.cursor() as cursor:
            cursor.execute(f"ANALYZE (SKIP_LOCKED) {connection.ops.quote_name(model._meta.db_table)}")

    transaction.on_commit(analyse, robust=True)


def vacuum_on_commit(model: type[Model]) -> None:
    """Free the space of the table's deleted rows once the transaction commits, for the next to use."""

    def vacuum() -> None:
        if not connection.in_atomic_block:
            with connection.cursor() as cursor:
                table = connection.ops.quote_name(model._meta.db_table)
                cursor.execute(
                    f"VACUUM (SKIP_LOCKED, TRUNCATE false) {table}"
                )  # Truncating locks readers out.

    transaction.on_commit(vacuum, robust=True)


def new_keys(model: type[Model], count: int) -> NDArray[np.int64]:
    """Reserve primary keys, since COPY does not return those of its rows."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_get_serial_sequence(%s, 'id')", [model._meta.db_table])
        cursor.execute(
            "SELECT string_agg(int8send(nextval(%s::regclass)), '') FROM generate_series(1, %s)",
            [cursor.fetchone()[0], count],
        )
        return np.frombuffer(cursor.fetchone()[0] or b"", ">i8").astype(np.int64)


def among(keys: Iterable[int], field: str = "pk") -> Q:
    """Return a filter for many keys. They go as one array, where `in` would make a parameter of each."""
    array = Value(f"{{{','.join(map(str, keys))}}}")
    return Q(
        Func(
            F(field),
            array,
            arg_joiner=" = ANY(",
            template="%(expressions)s::bigint[])",
            output_field=BooleanField(),
        )
    )


def read_batches(rows: QuerySet[Any, Any]) -> Iterator[list[tuple[Any, ...]]]:
    """Yield the rows of a `values_list` a batch at a time, as the driver gives them.

    They are sent in binary, where a query would spell bytes in hexadecimal.
    """
    try:
        query = connection.ops.compose_sql(*rows.query.sql_with_params())  # type: ignore[attr-defined]
    except EmptyResultSet:
        return
    with (
        transaction.atomic(savepoint=False),
        connection.wrap_database_errors,
        ServerCursor(connection.connection, f"batches_{uuid4().hex}") as cursor,
    ):
        cursor.execute(query.encode(), binary=True)
        while batch := cursor.fetchmany(MANY_ROWS):
            yield batch


def read_fields(rows: QuerySet[Any, Any], *fields: str | Func) -> list[list[Any]]:
    """Return a list for each field, with its value in each of many rows."""
    columns: list[list[Any]] = [[] for _ in fields]
    for batch in read_batches(rows.values_list(*fields)):
        for column, values in zip(columns, zip(*batch, strict=True), strict=True):
            column += values
    return columns


def read_bytes(rows: QuerySet[Any]) -> Iterator[bytes]:
    """Yield the field `data` of each row.

    COPY sends it as it is, where a query would spell it in hexadecimal.
    """
    query = connection.ops.compose_sql(*rows.values("data").query.sql_with_params())  # type: ignore[attr-defined]
    with (
        connection.cursor() as cursor,
        connection.wrap_database_errors,
        cursor.copy(f"COPY ({query}) TO STDOUT (FORMAT BINARY)") as copy,
    ):
        copy.set_types(["bytea"])
        yield from (data for (data,) in copy.rows())


def compress_quickly() -> None:
    """Use LZ4 until the transaction ends, if the server has it. Its default is many times slower."""
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT set_config(name, 'lz4', true) FROM pg_settings "
            "WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals)"
        )


def pack_arrays(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    file = BytesIO()
    np.savez(file, allow_pickle=False, **arrays)
    return file.getvalue()


def unpack_arrays(data: bytes | memoryview) -> Mapping[str, NDArray[Any]]:
    return dict(np.load(BytesIO(data), allow_pickle=False))


def save_result(run: Run, name: str, content: bytes) -> None:
    compress_quickly()
    copy_rows(ResultArrays, ["run", "name", "data"], [(run.pk, name, content)])


def load_result(run: Run, name: str) -> bytes:
    (content,) = read_bytes(run.arrays.filter(name=name))
    return content


def load_arrays(run: Run, name: str) -> Mapping[str, NDArray[Any]]:
    return unpack_arrays(load_result(run, name))

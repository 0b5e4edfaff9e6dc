"""Tells whether the database was written to, and takes writes back."""

from contextlib import contextmanager
from functools import cache

from django.db import connection, transaction


@contextmanager
def undone():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def rows():
    """Changes with any write to a table, apart from sessions and the record of who read what."""
    with connection.cursor() as cursor:
        _prepare_rows(connection.connection)
        cursor.execute("EXECUTE rows_of_each_table")
        return dict(cursor.fetchall())


@cache
def _prepare_rows(session):
    """Planning the query takes far longer than running it. A prepared one outlasts any rollback."""
    tables = set(connection.introspection.table_names()) - {"cache", "django_session"}
    queries = [
        f"SELECT '{table}', sum(hashtext(ctid::text)) FROM {table}"
        + " WHERE kind IN ('change', 'sign_in')" * (table == "audit_entry")
        for table in tables
    ]
    session.execute(f"PREPARE rows_of_each_table AS {' UNION ALL '.join(queries)}")


def written_since(before):
    """The tables that have changed since `rows` gave this."""
    return {table for table, mark in rows().items() if mark != before[table]}

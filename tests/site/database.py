"""Tells whether the database was written to, and takes writes back."""

from contextlib import contextmanager

from django.db import connection, transaction


@contextmanager
def undone():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def rows():
    """Changes with any write to a table, apart from sessions and the record of who read what."""
    tables = set(connection.introspection.table_names()) - {"cache", "django_session"}
    queries = [
        f"SELECT '{table}', sum(hashtext(ctid::text)) FROM {table}"
        + " WHERE kind IN ('change', 'sign_in')" * (table == "audit_entry")
        for table in tables
    ]
    with connection.cursor() as cursor:
        cursor.execute(" UNION ALL ".join(queries))
        return dict(cursor.fetchall())


def written_since(before):
    """The tables that have changed since `rows` gave this."""
    return {table for table, mark in rows().items() if mark != before[table]}

"""A backup is a zip file: the secret key, the list of migrations, and each table as COPY gives it.

Unlike a dump it holds no SQL and needs no client program, so it moves between any versions of PostgreSQL.
Tables are in COPY's binary format: as text, a value of 512 MB doubles past what PostgreSQL can put in a row.
"""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedWriter
from pathlib import Path
from typing import IO, Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone
from psycopg import sql

from careweb import __version__
from careweb.errors import Refusal
from careweb.operations import schema

CONTENTS, SECRET_KEY = "contents.json", "secret-key"
BLOCK_BYTES = 1 << 20
NO_TIME_LIMIT = "SET LOCAL statement_timeout = 0"


def write(file: IO[bytes], secret_key: str) -> None:
    """Write a backup from one snapshot, so the site may go on working."""
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        cursor.execute(NO_TIME_LIMIT)
        executor = schema.migrations()
        applied = sorted(executor.loader.applied_migrations)
        if not applied:
            raise Refusal("The database holds no site. Check DATABASE_URL.")
        tables = _tables(executor, applied)
        with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            for table, columns in tables.items():
                with (
                    archive.open(table, "w", force_zip64=True) as entry,
                    BufferedWriter(entry, BLOCK_BYTES) as blocks,  # Compressing each row by itself is slow.
                    cursor.copy(_copy(table, columns, "TO STDOUT (FORMAT binary)")) as rows,
                ):
                    blocks.writelines(rows)
            contents = {
                "careweb": __version__,
                "format": "binary",
                "made_at": timezone.now().isoformat(timespec="seconds"),
                "migrations": applied,
                "last_ids": _last_ids(tables),
            }
            archive.writestr(CONTENTS, json.dumps(contents, indent=1))
            archive.writestr(SECRET_KEY, secret_key)


@contextmanager
def opened(path: Path) -> Iterator[ZipFile]:
    try:
        with ZipFile(path) as archive:
            if not {CONTENTS, SECRET_KEY} <= set(archive.namelist()) or archive.testzip():
                raise BadZipFile
            yield archive
    except (BadZipFile, zlib.error, EOFError):
        raise Refusal(
            f"{path} is cut short or damaged, or is not a backup of Careweb. Nothing was restored. "
            "Copy it again, or use another backup."
        ) from None


@transaction.atomic
def load(archive: ZipFile) -> None:
    """Create the tables as they were at the backup, and fill them: all of it or nothing."""
    contents = json.loads(archive.read(CONTENTS))
    applied = [(app, name) for app, name in contents["migrations"]]
    executor = schema.migrations()
    schema.refuse_unknown(executor, applied, f"The backup (of version {contents['careweb']})")
    _refuse_unless_empty()
    if set(executor.loader.applied_migrations) - set(applied):
        executor.migrate([(app, None) for app in executor.loader.migrated_apps])
        executor = schema.migrations()
    executor.migrate(_leaf_migrations(executor, applied))
    tables = _tables(executor, applied)
    # Version 0.1.0 wrote text, and named no format.
    source = "FROM STDIN (FORMAT binary)" if contents.get("format") == "binary" else "FROM STDIN"
    with connection.cursor() as cursor:
        cursor.execute(NO_TIME_LIMIT)
        cursor.execute("SET CONSTRAINTS ALL IMMEDIATE")
        cursor.execute(sql.SQL("TRUNCATE {}").format(sql.SQL(", ").join(map(sql.Identifier, tables))))
        cursor.execute("SET CONSTRAINTS ALL DEFERRED")
        for table, columns in tables.items():
            with archive.open(table) as entry, cursor.copy(_copy(table, columns, source)) as rows:
                while block := entry.read(BLOCK_BYTES):
                    rows.write(block)
        cursor.execute("DELETE FROM operations_worker")  # They served the site that was backed up.
        # As they were, and not the highest in use, so that the audit trail's paths never name a newer row.
        for table, last in contents["last_ids"].items():
            cursor.execute("SELECT setval(pg_get_serial_sequence(%s, 'id'), %s)", [table, last])
        cursor.execute("SET CONSTRAINTS ALL IMMEDIATE")
        cursor.execute(sql.SQL("ANALYZE {}").format(sql.SQL(", ").join(map(sql.Identifier, tables))))


def _refuse_unless_empty() -> None:
    with connection.cursor() as cursor:
        for table in {"accounts_user", "accounts_hospital"} & set(connection.introspection.table_names()):
            cursor.execute(f"LOCK {table}")  # A web server may be offering the first account.
            cursor.execute(f"SELECT FROM {table} LIMIT 1")
            if cursor.rowcount:
                raise Refusal(
                    "This site already has accounts, and a restore never overwrites. Restore into a new "
                    "folder with --data, or into an empty database with DATABASE_URL."
                )


def _leaf_migrations(executor: MigrationExecutor, applied: list[schema.Key]) -> list[schema.Key]:
    nodes = executor.loader.graph.node_map
    return [
        key
        for key in applied
        if key in nodes and not any(child.key in applied for child in nodes[key].children)
    ]


def _tables(executor: MigrationExecutor, applied: list[schema.Key]) -> dict[str, list[str]]:
    """List each table's columns from the migrations, since an upgrade may already have changed the models."""
    models = executor.loader.project_state(_leaf_migrations(executor, applied)).apps.get_models(
        include_auto_created=True
    )
    return {
        model._meta.db_table: sorted(
            str(field.column) for field in model._meta.local_concrete_fields if not field.generated
        )
        for model in models
    }


def _last_ids(tables: dict[str, list[str]]) -> dict[str, int]:
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT name, pg_sequence_last_value(pg_get_serial_sequence(name, 'id')) "
            "FROM unnest(%s::text[]) name",
            [[table for table, columns in tables.items() if "id" in columns]],
        )
        return {table: last for table, last in cursor.fetchall() if last}


def _copy(table: str, columns: list[str], direction: Any) -> sql.Composed:
    names = sql.SQL(", ").join(map(sql.Identifier, columns))
    return sql.SQL("COPY {} ({}) {}").format(sql.Identifier(table), names, sql.SQL(direction))

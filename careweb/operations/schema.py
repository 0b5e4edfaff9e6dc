"""Checks whether the database's tables are those of this version of Careweb."""

from collections.abc import Iterable

from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor

from careweb.errors import Refusal

Key = tuple[str, str]  # A migration's app and name.


def migrations() -> MigrationExecutor:
    try:
        connection.ensure_connection()
    except DatabaseError as error:
        raise Refusal(f"Cannot reach the database. Check DATABASE_URL.\n  {str(error).strip()}") from None
    executor = MigrationExecutor(connection)
    refuse_unknown(executor, executor.loader.applied_migrations, "The database")
    return executor


def refuse_unknown(executor: MigrationExecutor, applied: Iterable[Key], what: str) -> None:
    known = {*executor.loader.disk_migrations}
    known.update(key for squashed in executor.loader.replacements.values() for key in squashed.replaces)
    if unknown := set(applied) - known:
        raise Refusal(
            f"{what} comes from a newer or another Careweb: it has the migration {'.'.join(max(unknown))}, "
            "which this one lacks. Install the version that made it."
        )


def require_current() -> None:
    executor = migrations()
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        raise Refusal("The database's tables are not up to date. Run `careweb migrate` first.")
    connection.close()

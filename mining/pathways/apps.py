"""Brings stored runs up to date at the end of `migrate`."""

from django.apps import AppConfig, apps
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.models.signals import post_migrate


class PathwaysConfig(AppConfig):
    name = "mining.pathways"

    def ready(self) -> None:
        post_migrate.connect(_recount, sender=apps.get_app_config("mining"))


def _recount(**_: object) -> None:
    """This is no migration, since it needs today's models and engines."""
    executor = MigrationExecutor(connection)
    if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
        from mining.pathways.services.recount import recount_old_runs

        recount_old_runs()

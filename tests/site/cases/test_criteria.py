"""Criteria give the same answers on a version's stored columns as a plain reading of its events."""

import random
from importlib import import_module
from pkgutil import iter_modules

import numpy as np
from django.apps import apps

from mining import migrations
from mining.cases.services import criteria
from mining.datasets.services.logs.columns import VersionCases
from mining.engines.criteria.base import parse_criterion
from mining.models.datasets import Column
from tests.engines.criteria import reference


def test_stored_columns_answer_as_the_events_do(ward):
    draw = random.Random(7)
    log = reference.random_log(draw)
    version = ward.add_log(log).version
    traces = version.traces.order_by("position")
    order = [int(name) for name in traces.values_list("case__identifier", flat=True)]
    assert ward.hospital.timezone == reference.ZONE
    for _ in range(150):
        asked = reference.random_criterion(draw)
        expected = reference.expected(asked, log)
        chosen = criteria.evaluate(version, [parse_criterion(asked)])
        assert chosen.tolist() == [expected[it] for it in order], asked
    filtered = traces.filter(criteria.at_positions(np.arange(60) % 7 == 3)).values_list("position", flat=True)
    assert list(filtered) == list(range(3, 60, 7))
    tied = parse_criterion({"kind": "flaw", "flaws": ["ties"]}).evaluate(VersionCases(version))
    assert tied.any() and tied.tolist() == [bool(trace.flaws & 32) for trace in traces]


def test_the_migration_gives_a_stored_version_the_columns_of_an_import(ward):
    ward.add_log(reference.random_log(random.Random(1)))

    def stored():
        return {(it.vocabulary_id, it.name): bytes(it.data) for it in Column.objects.all()}

    imported = stored()
    Column.objects.exclude(name__regex=r"^(case|stay|attribute|values|activity)").delete()
    assert len(stored()) < len(imported)
    (name,) = (
        it.name for it in iter_modules(migrations.__path__) if it.name.endswith("columns_for_criteria")
    )
    import_module(f"mining.migrations.{name}").add_columns(apps, None)
    assert stored() == imported

"""Runs that stored their files inside .npz files are unwrapped to what a run stores now."""

import json
from importlib import import_module
from pathlib import Path

import numpy as np
from django.apps import apps

import mining
from mining.models.bulk import pack_arrays, unpack_arrays
from mining.models.studies import ResultArrays


def wrapped(key, content):
    return {key: np.frombuffer(content, np.uint8)}


def stored():
    rows = ResultArrays.objects.values_list("pk", "name", "data")
    return {key: unpack_arrays(data) if name == "activities" else bytes(data) for key, name, data in rows}


def test_the_migration_gives_what_a_new_run_stores(ward):
    ward.study("pathway")
    ward.study("log_patterns", max_length=2)
    expected, changed = stored(), set()
    for row in ResultArrays.objects.all():
        word, content = row.name.split()[0], expected[row.pk]
        if word == "activities":
            old = wrapped("json", json.dumps(content["names"].tolist()).encode()) | {"bits": content["bits"]}
        elif word in ("pathway", "figures", "csv", "bundle"):
            old = wrapped("bytes" if word in ("csv", "bundle") else "json", content)
        else:
            continue
        ResultArrays.objects.filter(pk=row.pk).update(data=pack_arrays(old))
        changed.add(word)
    assert len(changed) == 5

    (file,) = Path(mining.__file__).with_name("migrations").glob("*_results_as_plain_files.py")
    import_module(f"mining.migrations.{file.stem}").unwrap_files(apps, None)
    np.testing.assert_equal(stored(), expected)

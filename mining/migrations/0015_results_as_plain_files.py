"""Stores a run's JSON, CSV and zip files as they are, no longer as an array of bytes inside an .npz file."""

import json
from io import BytesIO

import numpy as np
from django.db import migrations


def unwrap_files(apps, schema_editor):
    results = apps.get_model("mining", "ResultArrays").objects
    wrapped = results.filter(name__regex=r"^(csv|bundle|activities|(pathway|figures) [0-9]+)$")
    for key in list(wrapped.values_list("pk", flat=True)):  # One at a time, since a file can be large.
        row = results.get(pk=key)
        arrays = dict(np.load(BytesIO(row.data), allow_pickle=False))
        if row.name == "activities":
            file, names = BytesIO(), np.array(json.loads(arrays["json"].tobytes()))
            np.savez(file, names=names, bits=arrays["bits"])
            row.data = file.getvalue()
        else:
            (content,) = arrays.values()
            row.data = content.tobytes()
        row.save(update_fields=["data"])


class Migration(migrations.Migration):
    dependencies = [("mining", "0014_rename_step")]

    operations = [migrations.RunPython(unwrap_files, migrations.RunPython.noop)]

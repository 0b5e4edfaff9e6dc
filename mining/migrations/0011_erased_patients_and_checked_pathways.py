from django.db import migrations


def list_erased_patients(apps, schema_editor):
    """From the audit trail. One whom a later file has already brought back is not left out now."""
    ErasedPatient, Case = (apps.get_model("mining", name) for name in ("ErasedPatient", "Case"))
    entries = apps.get_model("audit", "Entry").objects.filter(kind="change", what="Erased a patient")
    erased = {
        (hospital, pseudonym)
        for hospital, patients in entries.values_list("hospital", "patients")
        for pseudonym in patients
        if not Case.objects.filter(dataset__hospital=hospital, pseudonym=pseudonym).exists()
    }
    unfinished = apps.get_model("mining", "Erasure").objects.exclude(pseudonym="")
    erased |= set(unfinished.values_list("job__hospital", "pseudonym"))
    ErasedPatient.objects.bulk_create(ErasedPatient(hospital_id=it, pseudonym=name) for it, name in erased)


def tie_runs_to_their_pathways(apps, schema_editor):
    """A finished conformance run has the pathway's key in its results. Any other has only the name."""
    pathways = apps.get_model("mining", "HospitalPathway").objects
    for run in apps.get_model("mining", "Run").objects.filter(study__kind="conformance").iterator():
        named = pathways.filter(hospital=run.job.hospital_id, name=run.parameters["pathway"])
        key = run.summary["pathway"] if run.summary else named.values_list("pk", flat=True).first()
        run.parameters["pathway_id"] = key
        run.save(update_fields=["parameters"])


class Migration(migrations.Migration):
    dependencies = [("audit", "0002_append_only"), ("mining", "0010_refits_after_erasure")]

    operations = [
        migrations.RunPython(list_erased_patients, migrations.RunPython.noop),
        migrations.RunPython(tie_runs_to_their_pathways, migrations.RunPython.noop),
    ]

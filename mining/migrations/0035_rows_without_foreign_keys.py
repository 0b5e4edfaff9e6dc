import django.db.models.deletion
import mining.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("mining", "0034_erased_stays_of_exports"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="casescore",
            name="mining_case_run_id_7653c3_idx",
        ),
        migrations.AlterField(
            model_name="casefit",
            name="run",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="fits",
                to="mining.run",
            ),
        ),
        migrations.AlterField(
            model_name="casefit",
            name="trace",
            field=models.ForeignKey(
                db_constraint=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="fits",
                to="mining.trace",
            ),
        ),
        migrations.AlterField(
            model_name="casescore",
            name="run",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=mining.models.deletion.cascade_unloaded,
                related_name="scores",
                to="mining.run",
            ),
        ),
        migrations.AlterField(
            model_name="casescore",
            name="trace",
            field=models.ForeignKey(
                db_constraint=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="scores",
                to="mining.trace",
            ),
        ),
        migrations.AlterField(
            model_name="minedpatient",
            name="run",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="mined_patients",
                to="mining.run",
            ),
        ),
        migrations.AlterField(
            model_name="trace",
            name="case",
            field=models.ForeignKey(
                db_constraint=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="traces",
                to="mining.case",
            ),
        ),
        migrations.AddIndex(
            model_name="casescore",
            index=models.Index(
                condition=models.Q(("cluster__isnull", False)),
                fields=["run", "cluster"],
                name="scores_in_clusters",
            ),
        ),
    ]

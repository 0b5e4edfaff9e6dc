import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("mining", "0025_import_notes"),
    ]

    operations = [
        migrations.CreateModel(
            name="SavedIndicator",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("definition", models.JSONField()),
                ("change_notes", models.JSONField(default=dict)),
                ("changed_at", models.DateTimeField(auto_now=True)),
                (
                    "dataset",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="indicators",
                        to="mining.dataset",
                    ),
                ),
            ],
        ),
        migrations.AlterField(
            model_name="job",
            name="kind",
            field=models.CharField(
                choices=[
                    ("preview", "Preview"),
                    ("import", "Import"),
                    ("run", "Run"),
                    ("replay", "Replay"),
                    ("join", "Join"),
                    ("erase", "Erasure"),
                    ("indicators", "Indicators"),
                ],
                max_length=20,
            ),
        ),
        migrations.CreateModel(
            name="StoredFigures",
            fields=[
                (
                    "indicator",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="stored",
                        serialize=False,
                        to="mining.savedindicator",
                    ),
                ),
                ("basis", models.CharField(max_length=64)),
                ("live_basis", models.TextField()),
                ("computed_at", models.DateTimeField()),
                ("figures", models.JSONField()),
            ],
        ),
    ]

"""The tables in which a log's versions share their traces. The next two migrations fill them."""

from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models

from mining.models.deletion import cascade_unloaded


def key():
    return models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")


LISTS = ("activities", "results", "resources", "attributes", "event_attributes")


class Migration(migrations.Migration):
    dependencies = [("mining", "0028_assignment_reason")]
    operations = [
        migrations.CreateModel(
            "History",
            [
                ("id", key()),
                ("dataset", models.ForeignKey("mining.dataset", models.CASCADE, related_name="histories", db_index=False)),
                ("definition_hash", models.CharField(max_length=64, blank=True)),
                ("revision", models.PositiveIntegerField(default=0)),
                *((name, ArrayField(models.TextField(), default=list)) for name in LISTS),
            ],
            {"constraints": [models.UniqueConstraint(fields=["dataset", "definition_hash"], name="one_history_a_definition")]},
        ),
        migrations.AddField("version", "history", models.ForeignKey("mining.history", models.CASCADE, null=True, related_name="versions")),
        migrations.AddField("version", "revision", models.PositiveIntegerField(default=0)),
        migrations.AddField("version", "layout", models.JSONField(default=dict)),
        migrations.AlterField(
            "case",
            "dataset",
            models.ForeignKey("mining.dataset", cascade_unloaded, related_name="cases", db_index=False, db_constraint=False),
        ),
        migrations.AlterField("trace", "case", models.ForeignKey("mining.case", models.CASCADE, related_name="+")),
        migrations.RemoveConstraint("casescore", "one_score_a_rank"),
        migrations.AddConstraint("casescore", models.UniqueConstraint(fields=["run", "rank"], name="one_score_a_rank", deferrable=models.Deferrable.IMMEDIATE)),
        migrations.CreateModel(
            "SharedTrace",
            [
                ("id", key()),
                ("history", models.ForeignKey("mining.history", cascade_unloaded, related_name="traces", db_constraint=False)),
                ("case", models.ForeignKey("mining.case", models.CASCADE, related_name="traces")),
                ("started_at", models.DateTimeField()),
                ("stay", models.BigIntegerField()),
                ("added", models.PositiveIntegerField()),
                ("removed", models.PositiveIntegerField(db_default=2**31 - 1)),
                ("event_count", models.PositiveIntegerField()),
                ("activity_count", models.PositiveIntegerField()),
                ("events_omitted", models.PositiveIntegerField(db_default=0)),
                ("details_omitted", models.PositiveIntegerField(db_default=0)),
                ("import_flaws", models.PositiveSmallIntegerField(default=0)),
                ("precision", models.PositiveSmallIntegerField(db_default=0)),
                ("attributes", models.JSONField()),
                ("events", models.BinaryField()),
                ("details", models.BinaryField(default=b"")),
            ],
        ),
    ]

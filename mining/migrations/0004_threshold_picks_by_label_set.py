import django.db.models.deletion
from django.db import migrations, models

# Which set picked was not stored, so each that could have is held out, at the threshold in force.
COPY_PICKS = """
INSERT INTO mining_thresholdpick (run_id, label_set, lowest_score)
SELECT pick.run_id, coalesce('round-' || sets.round_id, 'annotations'), score.score
FROM mining_oldpick pick
JOIN mining_run run ON run.id = pick.run_id
JOIN mining_study study ON study.id = run.study_id
JOIN mining_threshold threshold ON threshold.run_id = run.id
LEFT JOIN mining_casescore score ON score.run_id = run.id AND score.rank = threshold.flagged
JOIN (
    SELECT DISTINCT labelled.dataset_id, label.round_id
    FROM mining_label label JOIN mining_case labelled ON labelled.id = label.case_id
) sets ON sets.dataset_id = study.dataset_id
"""


class Migration(migrations.Migration):
    dependencies = [("mining", "0003_tuning_key")]
    operations = [
        migrations.RenameModel("ThresholdPick", "OldPick"),
        migrations.CreateModel(
            name="ThresholdPick",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("label_set", models.CharField(max_length=30)),
                ("lowest_score", models.FloatField(null=True)),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="threshold_picks",
                        to="mining.run",
                    ),
                ),
            ],
        ),
        migrations.RunSQL(COPY_PICKS, migrations.RunSQL.noop),
        migrations.DeleteModel("OldPick"),
    ]

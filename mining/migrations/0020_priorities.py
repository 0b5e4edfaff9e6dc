from django.db import migrations, models

RANKED_BY_SCORE = """
UPDATE mining_run SET parameters = parameters || '{"rank_by": "score"}'
WHERE study_id IN (SELECT id FROM mining_study WHERE kind = 'anomaly')
"""


class Migration(migrations.Migration):
    dependencies = [("mining", "0019_upload_recipes")]

    operations = [
        migrations.AddField("casescore", "priority", models.FloatField(null=True)),
        migrations.AddField(
            "casescore", "category", models.CharField(blank=True, db_default="", max_length=10)
        ),
        migrations.AddField("reason", "similar", models.JSONField(db_default=[])),
        migrations.RunSQL(RANKED_BY_SCORE, "UPDATE mining_run SET parameters = parameters - 'rank_by'"),
    ]

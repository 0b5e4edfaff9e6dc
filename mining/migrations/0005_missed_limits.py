from django.db import migrations, models

# A close had no time. The stay was open at least until its latest event, and until the clock last raised an alert.
CLOSING_TIMES = """
UPDATE mining_stay stay SET told_closed_at = coalesce(
    greatest(
        least(latest_at, now()),
        (SELECT max(raised_at) FROM mining_alert WHERE stay_id = stay.id AND source IN ('limit', 'silence'))
    ),
    now()
) WHERE was_told_closed
"""
BASES = """
UPDATE mining_alert alert SET
    report_count = jsonb_array_length(stay.reports),
    basis = coalesce(
        CASE WHEN alert.source IN ('limit', 'departure') THEN stay.standing ->> 'pathway' ELSE tuning.key::text END,
        ''
    )
FROM mining_stay stay LEFT JOIN mining_tuning tuning USING (monitor_id)
WHERE stay.id = alert.stay_id
"""
# The clock then restores the missed limits that were resolved or withdrawn by mistake.
JUDGE_AGAIN = """
UPDATE mining_stay stay SET look_at = now()
WHERE reports <> '[]' AND (NOT is_closed OR EXISTS (SELECT FROM mining_alert WHERE stay_id = stay.id AND source = 'limit'))
"""


class Migration(migrations.Migration):

    dependencies = [
        ('mining', '0004_threshold_picks_by_label_set'),
    ]

    operations = [
        migrations.AddField(model_name='alert', name='outcome', field=models.TextField(blank=True)),
        migrations.AddField(model_name='alert', name='basis', field=models.CharField(blank=True, max_length=36)),
        migrations.AddField(model_name='alert', name='report_count', field=models.PositiveIntegerField(default=0)),
        migrations.AddField(model_name='stay', name='told_closed_at', field=models.DateTimeField(null=True)),
        migrations.RunSQL(
            [CLOSING_TIMES, BASES, JUDGE_AGAIN, 'SET CONSTRAINTS ALL IMMEDIATE'],
            ['UPDATE mining_stay SET was_told_closed = told_closed_at IS NOT NULL', 'SET CONSTRAINTS ALL IMMEDIATE'],
        ),
        migrations.RemoveField(model_name='stay', name='was_told_closed'),
    ]

"""Drops two columns that only repeat a trace's events. Criteria read the events."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("mining", "0015_results_as_plain_files")]

    operations = [
        migrations.RemoveField("trace", "first_activities"),
        migrations.RemoveField("trace", "last_activities"),
    ]

"""Lets a list of cases show a date as a date. Every stored case has times, which is the default."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("mining", "0016_drop_first_and_last_activities")]

    operations = [migrations.AddField("trace", "precision", models.PositiveSmallIntegerField(db_default=0))]

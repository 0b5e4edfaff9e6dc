from django.db import migrations, models

SOURCES = [
    ("limit", "Time limit"),
    ("overdue", "Overdue step"),
    ("silence", "Long silence"),
    ("departure", "Off the pathway"),
    ("detector", "Unusual care"),
]


class Migration(migrations.Migration):
    dependencies = [("mining", "0023_erased_stays")]

    operations = [migrations.AlterField("alert", "source", models.CharField(choices=SOURCES, max_length=10))]

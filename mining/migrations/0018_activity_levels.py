from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("mining", "0017_trace_precision")]

    operations = [
        migrations.AddField("run", "chosen_level", models.CharField(blank=True, max_length=10)),
        migrations.AddField("run", "level", models.CharField(blank=True, max_length=10)),
        migrations.AddField("upload", "proposes_activities", models.BooleanField(default=False)),
    ]

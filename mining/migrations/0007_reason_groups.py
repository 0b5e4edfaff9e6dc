from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("mining", "0006_mined_patients")]
    operations = [
        migrations.RemoveField("casescore", "neighbours"),
        migrations.AddField(
            "casescore",
            "neighbours",
            ArrayField(models.PositiveIntegerField(), default=list),
            preserve_default=False,
        ),
        migrations.AddField("threshold", "groups", models.JSONField(default=list)),
    ]

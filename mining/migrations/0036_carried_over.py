import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("mining", "0035_rows_without_foreign_keys")]

    operations = [
        migrations.CreateModel(
            "CarriedOver",
            [
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        "mining.run", django.db.models.deletion.CASCADE, db_index=False, related_name="+"
                    ),
                ),
                (
                    "case",
                    models.ForeignKey("mining.case", django.db.models.deletion.CASCADE, related_name="+"),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("run", "case"), name="carried_over_once")]
            },
        ),
    ]

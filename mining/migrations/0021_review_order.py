import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("mining", "0020_priorities")]

    operations = [
        migrations.CreateModel(
            "ReviewOrder",
            [
                (
                    "study",
                    models.OneToOneField(
                        "mining.study",
                        django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                    ),
                ),
                ("learns", models.BooleanField()),
            ],
        ),
        migrations.CreateModel(
            "BroughtIn",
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
                "constraints": [models.UniqueConstraint(fields=("run", "case"), name="brought_in_once")]
            },
        ),
    ]

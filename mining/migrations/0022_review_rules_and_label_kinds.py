from django.db import migrations, models

KINDS = [("care_problem", "Care problem"), ("data_error", "Data error")]


class Migration(migrations.Migration):
    dependencies = [("mining", "0021_review_order")]

    operations = [
        migrations.CreateModel(
            "ReviewRule",
            [
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("dataset", models.ForeignKey("mining.dataset", models.CASCADE, related_name="review_rules")),
                ("name", models.CharField(max_length=100)),
                ("criteria", models.JSONField()),
                ("changed_at", models.DateTimeField(auto_now=True)),
            ],
        ),
        migrations.AddField(
            "label",
            "kind",
            models.CharField(blank=True, choices=KINDS, db_default="", default="", max_length=20),
        ),
    ]

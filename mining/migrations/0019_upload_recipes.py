"""Lets an upload hold a recipe, and an extract of its files."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("mining", "0018_activity_levels")]

    operations = [
        migrations.AddField("upload", "recipe", models.JSONField(null=True)),
        migrations.AddField("upload", "proposal", models.JSONField(null=True)),
        migrations.AddField(
            "chunk",
            "content",
            models.CharField(
                choices=[("file", "File"), ("reading", "Reading"), ("extract", "Extract")],
                default="file",
                max_length=10,
            ),
        ),
        migrations.RunSQL(
            "UPDATE mining_chunk SET content = 'reading' WHERE is_reading",
            "UPDATE mining_chunk SET is_reading = content <> 'file'",
        ),
        migrations.RemoveField("chunk", "is_reading"),
    ]

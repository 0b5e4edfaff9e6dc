from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("mining", "0024_overdue_steps")]

    operations = [
        migrations.AddField(
            model_name="hospitalpathway", name="import_notes", field=models.JSONField(default=list)
        ),
    ]

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("mining", "0027_actions"),
    ]

    operations = [
        migrations.AddField(
            model_name="assignment",
            name="reason",
            field=models.TextField(db_default=""),
        ),
    ]

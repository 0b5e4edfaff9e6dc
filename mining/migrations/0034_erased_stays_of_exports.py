from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("mining", "0033_readings")]

    operations = [
        migrations.AddField(
            model_name="erasedpatient", name="may_be_stay", field=models.BooleanField(db_default=True)
        ),
        migrations.AddField(
            model_name="erasure", name="finds_stays", field=models.BooleanField(db_default=False, default=True)
        ),
    ]

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("mining", "0013_run_names_and_moved_thresholds")]

    operations = [
        migrations.AlterModelTable(name="step", table="mining_step"),
        migrations.RenameModel(old_name="Step", new_name="SharedStep"),
    ]

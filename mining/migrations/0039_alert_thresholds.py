from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("mining", "0038_free_text_out_of_pathways")]

    operations = [migrations.RenameField(model_name="tuning", old_name="bars", new_name="thresholds")]

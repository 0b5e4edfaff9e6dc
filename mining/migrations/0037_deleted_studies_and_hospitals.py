import django.db.models.deletion
from django.db import migrations, models

BACK_TO_ITS_HOSPITAL = """
UPDATE mining_dataset SET hospital_id = job.hospital_id FROM mining_job job WHERE job.id = deletion_id;
SET CONSTRAINTS ALL IMMEDIATE
"""


class Migration(migrations.Migration):

    dependencies = [
        ('accounts', '0003_two_factor'),
        ('mining', '0036_carried_over'),
    ]

    operations = [
        migrations.RunSQL(BACK_TO_ITS_HOSPITAL, migrations.RunSQL.noop),
        migrations.AddField(
            model_name='study',
            name='deletion',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='mining.job'),
        ),
        migrations.AlterField(
            model_name='dataset',
            name='hospital',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='datasets', to='accounts.hospital'),
        ),
        migrations.AlterField(
            model_name='job',
            name='kind',
            field=models.CharField(choices=[('preview', 'Preview'), ('import', 'Import'), ('run', 'Run'), ('replay', 'Replay'), ('join', 'Join'), ('erase', 'Erasure'), ('indicators', 'Indicators'), ('delete', 'Deletion'), ('erase_hospital', 'Erasure of the hospital')], max_length=20),
        ),
    ]

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('mining', '0032_deletion_jobs_and_refreshed_studies'),
    ]

    operations = [
        migrations.AddField(
            model_name='stay',
            name='latest_readings',
            field=models.JSONField(db_default={}, default=dict),
        ),
        migrations.AddField(
            model_name='stay',
            name='reading_count',
            field=models.PositiveIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name='stay',
            name='unjudged_from',
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name='tuning',
            name='series',
            field=models.JSONField(null=True),
        ),
        migrations.AlterField(
            model_name='alert',
            name='source',
            field=models.CharField(choices=[('limit', 'Time limit'), ('overdue', 'Overdue step'), ('silence', 'Long silence'), ('departure', 'Off the pathway'), ('detector', 'Unusual care'), ('series', 'Unusual readings')], max_length=10),
        ),
        migrations.CreateModel(
            name='Reading',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.UUIDField()),
                ('activity', models.TextField()),
                ('start', models.BigIntegerField()),
                ('reports', models.JSONField()),
                ('stay', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='readings', to='mining.stay')),
            ],
            options={
                'indexes': [models.Index(fields=['stay', 'activity', 'start'], name='readings_by_time')],
                'constraints': [models.UniqueConstraint(fields=('stay', 'key'), name='one_reading_a_key')],
            },
        ),
    ]

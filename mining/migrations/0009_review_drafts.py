import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


def keep_queues(apps, schema_editor):
    """Home pages showed the newest study of each log and cohort whose latest run had finished."""
    Run, ReviewChoice = (apps.get_model("mining", name) for name in ("Run", "ReviewChoice"))
    finished = Run.objects.filter(study__kind="anomaly", job__state="done").order_by("pk")
    chosen = {}
    for run, latest, study, log, cohort in finished.values_list(
        "pk", "study__latest", "study", "study__dataset", "cohort"
    ):
        scope = log, cohort["id"] if cohort else 0
        # Cases that a cancelled or failed run had hidden come back.
        if run == latest:
            chosen[scope] = study
        elif cohort and not Run.objects.filter(pk=latest, cohort__id=cohort["id"]).exists():
            chosen.setdefault(scope, None)  # The study has moved on to other cases.
    ReviewChoice.objects.bulk_create(
        ReviewChoice(dataset_id=log, cohort=cohort, study_id=study) for (log, cohort), study in chosen.items()
    )


class Migration(migrations.Migration):

    dependencies = [
        ('mining', '0008_what_runs_rest_on'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name='assignment',
            name='assigned_at',
            field=models.DateTimeField(null=True),
        ),
        migrations.CreateModel(
            name='DraftNote',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('text', models.TextField(blank=True)),
                ('written_at', models.DateTimeField()),
                ('author', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to=settings.AUTH_USER_MODEL)),
                ('case', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='drafts', to='mining.case')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('case', 'author'), name='one_draft_an_author')],
            },
        ),
        migrations.CreateModel(
            name='ReviewChoice',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('cohort', models.PositiveBigIntegerField()),
                ('dataset', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='review_choices', to='mining.dataset')),
                ('study', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='mining.study')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('dataset', 'cohort'), name='one_study_under_review')],
            },
        ),
        migrations.RunPython(keep_queues, migrations.RunPython.noop),
    ]

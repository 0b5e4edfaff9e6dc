"""Names each stored run, and finds the thresholds that were moved after their run."""

import re

from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models

MAX_NAME_LENGTH = 150
TITLES = {
    "anomaly": "Anomaly study",
    "pathway": "Pathway study",
    "conformance": "Conformance study",
    "patterns": "Case-crossover study",
    "log_patterns": "Pattern study",
}
SUBJECTS = {
    "patterns": "Drugs before .+",
    "log_patterns": "What sets “.+” apart|Patterns before .+|(?:Frequent|Closed|Maximal|Rare) patterns",
}


def name_runs(apps, schema_editor):
    for study in apps.get_model("mining", "Study").objects.select_related("dataset").iterator():
        runs = list(study.runs.order_by("number"))
        study.typed_name = "" if _is_automatic(study, runs) else study.name
        for run in runs:
            data = f"{study.dataset.name}, {run.cohort['name']}" if run.cohort else study.dataset.name
            study.name = run.name = study.typed_name or f"{_subject(study.kind, run)}: {data}"[:MAX_NAME_LENGTH]
            run.save(update_fields=["name"])
        study.save(update_fields=["name", "typed_name"])


def _is_automatic(study, runs):
    """Whether the name is one that a form or the API could have given."""
    subjects = "|".join(filter(None, [TITLES[study.kind], SUBJECTS.get(study.kind)]))
    cohorts = {run.cohort["name"] for run in runs if run.cohort}
    cohorts.update(study.dataset.cohorts.values_list("name", flat=True))
    endings = [study.dataset.name, *(f"{study.dataset.name}, {name}" for name in cohorts)]
    beginnings = [study.name[: colon.start()] for colon in re.finditer(": ", study.name)]
    return any(
        re.fullmatch(subjects, subject) and study.name == f"{subject}: {ending}"[:MAX_NAME_LENGTH]
        for subject in beginnings
        for ending in endings
    )


def _subject(kind, run):
    given = run.parameters
    if kind == "conformance":
        return f"Conformance to {given['pathway']}"
    if kind not in SUBJECTS:
        return TITLES[kind]
    task = given["task"]
    if kind == "patterns":
        drugs = "Drugs" if task == "case-crossover" else f"{task.capitalize()} patterns of drugs"
        return f"{drugs} before {(run.summary or {}).get('outcome') or ' or '.join(given['outcome'])}"
    if task == "case-crossover":
        return f"Patterns before {given['outcome_activity']}"
    if task != "emerging":
        return f"{task.capitalize()} patterns"
    if given.get("flagged_run"):
        return "What sets the flagged cases apart"
    by_attribute = given.get("group_attribute") and f"{given['group_attribute']} is {given['group_value']}"
    group = given.get("group_name") or by_attribute or f"Has {given['outcome_activity']}"
    return f"What sets “{group}” apart"


def find_moved_thresholds(apps, schema_editor):
    """How one was moved was not stored, so it becomes a count, or θ for a run by similarity."""
    for threshold in apps.get_model("mining", "Threshold").objects.select_related("run__version").iterator():
        given = threshold.run.parameters
        by_similarity = given["method"] != "context"
        if by_similarity and given.get("theta") is not None:
            is_moved = threshold.theta != given["theta"]
        else:
            is_moved = threshold.flagged != _flagged_at_first(threshold.run, by_similarity)
        if is_moved:
            threshold.setting = {"theta": threshold.theta} if by_similarity else {"cases": threshold.flagged}
            threshold.save(update_fields=["setting"])


def _flagged_at_first(run, by_similarity):
    """As many as were asked for, less those that tie with the next."""
    cases = run.version.case_count
    wanted = run.parameters.get("cases") or max(1, round(run.parameters["share"] * cases))
    following = run.scores.filter(rank=min(wanted + 1, cases) if by_similarity else wanted + 1).first()
    return run.scores.filter(score__gt=following.score).count() if following else cases


class Migration(migrations.Migration):
    dependencies = [("mining", "0012_columns_for_criteria")]

    operations = [
        migrations.AddField("study", "typed_name", models.CharField(blank=True, max_length=150)),
        migrations.AddField("run", "name", models.CharField(default="", max_length=150), preserve_default=False),
        migrations.AddField("run", "inherited_picks", ArrayField(models.TextField(), default=list)),
        migrations.AddField("threshold", "setting", models.JSONField(default=dict)),
        migrations.RunPython(name_runs, migrations.RunPython.noop),
        migrations.RunPython(find_moved_thresholds, migrations.RunPython.noop),
    ]

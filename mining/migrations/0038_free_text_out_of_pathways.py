"""Takes the free text that came from runs out of the hospitals' pathways, which every role sees."""

from collections import Counter

from django.db import migrations

from mining.engines.logs.free_text import HIDDEN, MAX_CODE_LENGTH, MIN_CASES_OF_A_CODE, holds_date, is_free_text


def results_in(document):
    found = Counter()
    for node in document["nodes"]:
        found.update(node.get("results", {}))
    return found


def guards_in(document):
    return [source for transition in document["transitions"] for source in transition["from"] if source.get("values")]


def named_by_guards(document):
    return {value for guard in guards_in(document) for value in guard["values"]}


def without(document, hidden):
    for node in document["nodes"]:
        for result in hidden.intersection(node.get("results", ())):
            node["results"][HIDDEN] = node["results"].get(HIDDEN, 0) + node["results"].pop(result)
    for guard in guards_in(document):
        if hidden.intersection(guard["values"]):
            guard["values"] = sorted({HIDDEN if value in hidden else value for value in guard["values"]})
    return document


def offered_for_adoption(apps, pathway):
    runs = apps.get_model("mining", "Run").objects.filter(study__kind="conformance", summary__pathway=pathway.pk)
    rows = (row for rows in runs.values_list("summary__deviations", flat=True) for row in rows)
    return {result for row in rows if row["amendment"] for result in row["amendment"][-1]}


def withheld_among(apps, hospital, values, counts):
    """Go by the hospital's logs. If a value's log is gone, go by how often the pathway says that it came."""
    shown, hidden = set(), set()
    vocabularies = apps.get_model("mining", "Vocabulary").objects.filter(version__dataset__hospital=hospital)
    for results, free_text in vocabularies.filter(version__parent=None).values_list("results", "free_text").iterator(1):
        codes = set(free_text.get("result", results))
        for value in values.intersection(results):
            (hidden if is_free_text(value, codes) else shown).add(value)
    for value in values.intersection(counts) - shown - hidden:
        is_code = counts[value] >= MIN_CASES_OF_A_CODE and len(value) <= MAX_CODE_LENGTH and not holds_date(value)
        if is_free_text(value, ()) and not is_code:
            hidden.add(value)
    return hidden - shown - {HIDDEN}


def hide_free_text(apps, schema_editor):
    """What someone typed or imported stays."""
    for pathway in apps.get_model("mining", "HospitalPathway").objects.iterator(1):
        versions = list(pathway.versions.order_by("number"))
        first = versions[0].document if versions else next(iter(pathway.drafts), {"nodes": [], "transitions": []})
        is_inferred = bool(versions) and versions[0].note.startswith("Inferred in ")
        from_runs = offered_for_adoption(apps, pathway)
        if is_inferred:
            from_runs |= {*results_in(first), *named_by_guards(first)}
        else:
            from_runs = (from_runs | results_in(first).keys()) - named_by_guards(first)
        counts = results_in(first) if is_inferred else {}
        if hidden := from_runs and withheld_among(apps, pathway.hospital_id, from_runs, counts):
            for version in versions:
                version.document = without(version.document, hidden)
                version.save(update_fields=["document"])
            pathway.drafts = [without(draft, hidden) for draft in pathway.drafts]
            pathway.save(update_fields=["drafts"])


class Migration(migrations.Migration):
    dependencies = [("mining", "0037_deleted_studies_and_hospitals")]

    operations = [migrations.RunPython(hide_free_text, migrations.RunPython.noop)]

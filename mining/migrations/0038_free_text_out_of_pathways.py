"""Takes the free text that came from runs out of the hospitals' pathways, which every role sees."""

import re
from collections import Counter

from django.db import migrations

from mining.engines.logs.free_text import (
    HAS_RECORD_NUMBERS,
    HIDDEN,
    MAX_CODE_LENGTH,
    MIN_CASES_OF_A_CODE,
    holds_date,
    is_free_text,
)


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
        if is_free_text(value, [HAS_RECORD_NUMBERS]) and not is_code:
            hidden.add(value)
    return hidden - shown - {HIDDEN}


def naming_a_patient(apps, hospital, values):
    """Return the values that hold a date, or the identifier of one of the hospital's cases."""
    words = {value: re.findall(r"\w{4,}", value) + re.findall(r"\w[-\w/.]{2,}\w", value) for value in values}
    cases = apps.get_model("mining", "Case").objects.filter(dataset__hospital=hospital)
    named = cases.filter(identifier__in={word for own in words.values() for word in own if re.search(r"\d", word)})
    identifiers = set(named.values_list("identifier", flat=True))
    return {value for value, own in words.items() if holds_date(value) or identifiers.intersection(own)}


def hide_free_text(apps, schema_editor):
    """What someone typed or imported stays.

    If a run is gone, what was adopted from it looks typed. So a later guard loses what names a patient.
    """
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
        documents = [*(version.document for version in versions), *pathway.drafts]
        later = set().union(*map(named_by_guards, documents)) - named_by_guards(first)
        telling = naming_a_patient(apps, pathway.hospital_id, later)
        # Each counts as seen once, so it is hidden unless a log shows it to be a code.
        from_runs, counts = from_runs | telling, dict.fromkeys(telling, 1) | dict(counts)
        if hidden := from_runs and withheld_among(apps, pathway.hospital_id, from_runs, counts):
            for version in versions:
                version.document = without(version.document, hidden)
                version.save(update_fields=["document"])
            pathway.drafts = [without(draft, hidden) for draft in pathway.drafts]
            pathway.save(update_fields=["drafts"])


class Migration(migrations.Migration):
    dependencies = [("mining", "0037_deleted_studies_and_hospitals")]

    operations = [migrations.RunPython(hide_free_text, migrations.RunPython.noop)]

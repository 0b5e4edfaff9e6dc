"""The design of a study of claims in words, with names in place of codes."""

import re
from collections.abc import Mapping
from typing import Any

from mining.datasets.services.claims import open_catalogues
from mining.engines.patterns.asp_text.query_rules import SEQUENCES_HEADING
from mining.engines.patterns.catalogue import Catalogue
from mining.engines.patterns.claims_parameters import OF_DIAGNOSES, OF_DRUGS, ClaimsQuery
from mining.engines.stats.disclosure import Disclosure
from mining.engines.words import counted
from mining.models.studies import Run
from mining.patterns.results.runs import PatternResults
from mining.studies.sections import Section

_A_FINDING = (
    " A finding is significant (adjusted p under 0.05, odds ratio above 1), and adds to its parts and to "
    "stronger findings."
)


def with_names(run: Run, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Name the codes in a study's settings, and leave out what its claims hold nothing for."""
    catalogues, shown = open_catalogues(run.version), dict(settings)
    for fields, catalogue in ((OF_DIAGNOSES, catalogues.diagnoses), (OF_DRUGS, catalogues.drugs)):
        shown |= {name: [_named(code, catalogue) for code in shown[name]] for name in fields if name in shown}
    shown["sets"] = [
        f"{name}: {' or '.join(_named(code, catalogues.drugs) for code in codes)}"
        for name, codes in ClaimsQuery.model_construct(**settings).drug_sets.items()
    ]
    if shown.get("item") == "group" and not any(drug.atc for drug in catalogues.knowledge.drugs.values()):
        shown["item"] = "product"
    if not _claims_summary(run).get("with_age"):
        shown.pop("age_groups", None)
    return shown


def _named(code: str, catalogue: Catalogue) -> str:
    entry = catalogue.entries.get(code)
    if not (entry and entry.is_named):
        return code
    return entry.label if entry.label.upper() == code else f"{entry.label} ({code})"


def _claims_summary(run: Run) -> Mapping[str, Any]:
    return run.version.whole.summary


def with_rounded_cases(text: str, disclosure: Disclosure) -> str:
    def published(found: re.Match[str]) -> str:
        count = int(found[1].replace(",", ""))
        return "a few cases" if disclosure.is_small(count) else f"about {disclosure.count(count)} cases"

    return re.sub(r"(\d[\d,]*) cases?\b", published, text)


def methods_section(results: PatternResults, disclosure: Disclosure) -> Section:
    summary, claims = results.summary, _claims_summary(results.run)
    query = ClaimsQuery.model_construct(**results.run.parameters)
    if claims.get("with_periods") is not None:
        observed = "during their observation periods"
    else:
        observed = (
            "from their first record to their last" if results.has_controls else "from the data’s first day"
        )
    exposed = "on the day of each delivery"
    if not summary.asp.startswith(SEQUENCES_HEADING):
        exposed = "as the study’s own rules say"
    elif query.exposure == "supply":
        grace = f", and for {counted(query.grace_days, 'day')} more" if query.grace_days else ""
        exposed = f"for as long as a delivery lasts{grace}. A supply that is not known counts as one day"
    paragraphs = [
        f"{summary.question} The steps of a pattern lie on different days, with anything in between.",
        f"Patients count as observed {observed}, and as exposed {exposed}. A code covers all codes below it.",
    ]
    if results.design == "paired":
        search = (
            f"A pattern is listed if it is in the case window{' only' * (query.task == 'case-crossover')} "
            f"of at least {counted(query.min_support, 'case')}. Its p is adjusted for all "
            f"{counted(summary.tested, 'pattern')} tested, by {query.permutations:,} random swaps of the "
            "windows. Intervals are not adjusted for the search."
        )
        paragraphs += [
            with_rounded_cases(results.comparison, disclosure),
            search + _A_FINDING * bool(summary.findings),
        ]
    return Section("Methods", paragraphs)

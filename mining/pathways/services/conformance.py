"""A conformance study: a log's cases against one published version of a hospital pathway."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
from django.db.models import Q

from careweb.accounts.models import Member
from careweb.errors import Refusal
from careweb.paging import Counted, LazyRows
from mining.cases.services import cases
from mining.datasets.services.logs.columns import load_trace_keys
from mining.datasets.services.logs.positions import listed_at
from mining.datasets.services.logs.storage import load_log
from mining.engines import words
from mining.engines.parameters import InvalidParameter, Parameters, parameter
from mining.engines.pathways.conformance.alignment import EFFORT, Alignments, align
from mining.engines.pathways.conformance.background import with_measurements
from mining.engines.pathways.conformance.deviations import Deviation, Occurrence, Ranked, deviations, ranked
from mining.engines.pathways.conformance.in_care import still_in_care
from mining.engines.pathways.conformance.limits import LATE, NEVER_CAME, UNDECIDED, Delays, delays
from mining.engines.pathways.conformance.usage import Usage
from mining.engines.pathways.discovery.simplification import FULL_DETAIL
from mining.engines.pathways.document import from_document
from mining.engines.pathways.drawing.diagram import is_drawable
from mining.engines.pathways.editor.adoption import adopted, amendment_for
from mining.engines.pathways.grouping import Flags
from mining.engines.pathways.model import Pathway, TimeLimit
from mining.engines.progress import Progress, part_of
from mining.models.bulk import copy_rows
from mining.models.datasets import Dataset, Trace
from mining.models.pathways import CaseFit, HospitalPathway, PathwayVersion
from mining.models.studies import Run
from mining.pathways.results import maps
from mining.pathways.results.runs import ConformanceResults, deviation_arrays, group_arrays, timing_arrays
from mining.pathways.results.summaries import (
    ConformanceSummary,
    DetailLevel,
    DeviationSummary,
    TimeLimitSummary,
)
from mining.pathways.services import free_text, library
from mining.studies.results import Computed

MAX_RANKED = 200


class ConformanceParameters(Parameters):
    pathway: str = parameter(
        ..., "Pathway", "The published version to check each case against.", max_length=100
    )
    version: int = parameter(..., "Version of the pathway", "Its number.", ge=1, le=10**9)
    pathway_id: int | None = parameter(None, "Its key", "Set from the name", repr=False, ge=1, lt=2**63)
    effort: int = parameter(
        EFFORT,
        "Search effort",
        "How many ways of matching a patient to the pathway are tried. Raise it if results say to.",
        advanced=True,
        ge=1000,
        le=10**7,
    )


def compute(run: Run, parameters: ConformanceParameters, progress: Progress) -> Computed:
    progress(0, "Loading the log")
    results = ConformanceResults(run)
    log = load_log(run.version, with_text=run.free_text)
    # A run that is computed again after an erasure has its own copy.
    if not (pathway := results.checked_pathway()):
        published = from_document(_version(run.job.hospital_id, parameters).document)
        pathway, _ = with_measurements(published, log)
    free_text.check_guards_can_be_judged(run, pathway, log)
    alignments = align(pathway, log, part_of(progress, 0.1, 0.8), parameters.effort)
    progress(0.8, "Describing the deviations")
    # A cohort's own last event says nothing of when the log was exported.
    log_end = run.version.whole.summary["last_end"]
    alignments = alignments.so_far(still_in_care(alignments, log_end))
    limits = [delays(pathway, log, limit, alignments.in_care, log_end) for limit in pathway.limits]
    lateness = {Deviation("late", it.activity, it.terms): place for place, it in enumerate(pathway.limits)}
    found, usage = deviations(alignments), Usage(alignments)
    ranking, drawn = ranked(found), is_drawable(pathway)
    stored = maps.map_arrays(usage, FULL_DETAIL) if drawn else maps.pathway_arrays(pathway, FULL_DETAIL)
    stored |= group_arrays(log) | deviation_arrays(ranking[:MAX_RANKED], log.case_count)
    stored |= timing_arrays(limits, alignments.in_care)
    summary = ConformanceSummary(
        pathway=parameters.pathway_id,
        levels=[DetailLevel.of(usage, FULL_DETAIL)] if drawn else [],
        opening=FULL_DETAIL,
        fit=int(alignments.fits.sum()),
        deviating=len(found),
        fitness=float(alignments.fitness.mean()),
        capped=int((~alignments.optimal).sum()),
        missing_activities=sorted(set(pathway.activities) - set(log.activity.names)),
        limits=[_limit_summary(*each, log.case_count) for each in zip(pathway.limits, limits, strict=True)],
        in_care=int(alignments.in_care.sum()),
        background=list(map(str, pathway.background)),
        deviation_count=len(ranking),
        deviations=[
            DeviationSummary(
                text=str(row.deviation),
                kind=row.deviation.kind,
                patients=len(row.cases),
                times=len(row.occurrences),
                amendment=amendment_for(row, alignments),
                activities=row.deviation.activities,
                limit=lateness.get(row.deviation),
            )
            for row in ranking[:MAX_RANKED]
        ],
    )

    def save() -> None:
        results.replace(stored)
        _save_fits(run, alignments, found, ranking[:MAX_RANKED])

    fit = words.part_of_whole(int(alignments.fits.sum()), log.case_count)
    return Computed(
        summary, save, f"{fit} patients followed {parameters.pathway}, version {parameters.version}."
    )


def _save_fits(
    run: Run, alignments: Alignments, found: Mapping[int, Sequence[Occurrence]], ranking: Sequence[Ranked]
) -> None:
    """Store a row for each case, ranked by fitness. Of cases that fit, those that were late come first."""
    place = {row.deviation: index for index, row in enumerate(ranking)}
    keys = load_trace_keys(run.version).tolist()
    has_no_deviation = ~np.isin(np.arange(len(keys)), list(found))
    cost, fitness, optimal = (it.tolist() for it in (alignments.cost, alignments.fitness, alignments.optimal))
    rows = (
        (
            *(run.pk, keys[case], rank, cost[case], fitness[case], optimal[case]),
            sorted({place[each.deviation] for each in found.get(case, ()) if each.deviation in place}),
            list(map(str, found.get(case, ()))),
        )
        for rank, case in enumerate(np.lexsort((has_no_deviation, alignments.fitness)).tolist(), 1)
    )
    run.fits.all().delete()
    copy_rows(CaseFit, ["run", "trace", "rank", "cost", "fitness", "optimal", "kinds", "deviations"], rows)


def with_pathway_frozen(dataset: Dataset, parameters: ConformanceParameters) -> ConformanceParameters:
    """Tie the run to the pathway that now has the name, since another could take it later."""
    named = HospitalPathway.objects.filter(hospital=dataset.hospital_id, name=parameters.pathway).first()
    before = Run.objects.filter(
        study__dataset=dataset,
        parameters__pathway=parameters.pathway,
        parameters__pathway_id=parameters.pathway_id or 0,
    )
    if named and named.pk != parameters.pathway_id and before.exists():
        raise InvalidParameter(
            "pathway_id",
            f"The pathway that this study checked was deleted, and another is now called “{named}”. "
            "To check against that one, set pathway_id to null.",
        )
    return parameters.model_copy(update={"pathway_id": named.pk if named else None})


def activities_of(dataset: Dataset, parameters: ConformanceParameters) -> list[str]:
    """Return the activities of the pathway to check. One that is gone has none, and its run says so."""
    with suppress(Refusal):
        pathway = from_document(_version(dataset.hospital.pk, parameters).document)
        return [*pathway.activities, *sorted(pathway.background_activities)]
    return []


def _version(hospital_id: int, parameters: ConformanceParameters) -> PathwayVersion:
    versions = PathwayVersion.objects.filter(
        pathway__hospital=hospital_id, pathway=parameters.pathway_id or 0
    )
    if version := versions.filter(number=parameters.version).first():
        return version
    raise Refusal(
        f"The hospital has no version {parameters.version} of a pathway called “{parameters.pathway}”. "
        "It may have been deleted. Change the settings to choose another."
    )


def checked_pathway(run: Run) -> HospitalPathway | None:
    """Return the hospital's pathway that the run checked, unless it has been deleted."""
    key = ConformanceResults(run).summary.pathway
    return HospitalPathway.objects.filter(hospital=run.job.hospital_id, pk=key or 0).first()


def adopt(*, actor: Member, run: Run, place: int) -> HospitalPathway:
    """Adopt a deviation into the pathway's draft, for someone to look over and publish."""
    results = ConformanceResults(run)
    if place >= len(results.summary.deviations):
        raise Refusal("The study has no deviation at that place in its ranking.")
    row, saved = results.summary.deviations[place], checked_pathway(run)
    if not saved:
        raise Refusal("The pathway that this study checked has been deleted.")
    if not row.amendment:
        raise Refusal(
            "Lateness is not a route that can be adopted. Change the time limit in the pathway’s editor."
        )
    amendment, checked = row.amendment, results.map(FULL_DETAIL).pathway

    def change(draft: Pathway) -> Pathway:
        return free_text.for_library(run, adopted(draft, amendment, checked), known=draft)

    library.edit(actor=actor, saved=saved, revision=None, change=change)
    return saved


def _limit_summary(limit: TimeLimit, waited: Delays, count: int) -> TimeLimitSummary:
    def median(chosen: Flags) -> float:
        _, times = waited.of_patients(chosen)
        return float(np.median(times.values[times.comparable])) if len(times.values) else 0

    outcomes = np.bincount(waited.by_case(count), minlength=LATE + 1).tolist()
    return TimeLimitSummary(
        text=str(limit),
        patients=sum(outcomes[1:]) - outcomes[NEVER_CAME],
        late=outcomes[LATE],
        median=median(waited.outcomes != NEVER_CAME),
        late_median=median(waited.outcomes == LATE),
        never=outcomes[NEVER_CAME],
        undecided=outcomes[UNDECIDED],
    )


def missed_limit(run: Run, place: int) -> LazyRows:
    """List those who missed a limit, each with their time: the latest first, then those who never had it."""
    outcome, _, late = ConformanceResults(run).limits()[place]
    missed = np.flatnonzero(outcome >= NEVER_CAME)

    def rows(positions: Sequence[int]) -> list[tuple[Trace, int | None]]:
        times = (late.at(it) if outcome[it] == LATE else None for it in positions)
        return list(zip(listed_at(run.version, positions), times, strict=True))

    return LazyRows(missed[np.argsort(-late.values[missed], kind="stable")].tolist(), rows)


def fits(member: Member, run: Run, show: str, search: str | None = None) -> Counted:
    """List a conformance run's cases, the furthest from the pathway first.

    `show` is "deviating", "none", "all" or one deviation's place in the ranking.
    """
    summary, everyone = ConformanceResults(run).summary, run.version.case_count
    if show.isdecimal():
        wanted = Q(kinds__contains=[int(show)])
        count = summary.deviations[int(show)].patients if int(show) < len(summary.deviations) else 0
    else:
        wanted, count = {
            "deviating": (Q(rank__lte=summary.deviating), summary.deviating),
            "none": (Q(rank__gt=summary.deviating), everyone - summary.deviating),
            "all": (Q(), everyone),
        }[show]
    found = run.fits.filter(wanted, cases.matching(member, search, trace="trace__")).order_by("rank")
    rows = cases.exact_first(member, found, search, "trace__").select_related("trace__case")
    return Counted(rows.defer("trace__events", "trace__details"), None if search else count)

"""What every kind of study shares: the list, and a run before it has results."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.cases.services import attrition
from mining.datasets.lookups import log_or_404
from mining.models.studies import Run
from mining.studies.hooks import dataset_context
from mining.studies.lookups import results_or_404, run_even_if_hidden, run_or_404
from mining.studies.services import studies
from mining.studies.services.kinds import STUDY_KINDS
from mining.studies.views import listing


@member_view(Permission.SEE_RESULTS)
def study_list(request: HttpRequest, member: Member) -> HttpResponse:
    return render(request, "studies/list.html", {"studies": studies.studies_of(member, with_hidden=True)})


@member_view(Permission.RUN_STUDIES)
def choose(request: HttpRequest, member: Member) -> HttpResponse:
    everything = listing.all_datasets(member)
    only = [dataset for dataset in everything if str(dataset.pk) == request.GET.get("dataset")]
    kinds = [name for name, kind in STUDY_KINDS.items() if not only or only[0].kind == kind.dataset_kind]
    return render(request, "studies/choose.html", listing.choices(kinds, only or everything))


@member_view(Permission.SEE_RESULTS)
def run_page(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    found = run_or_404(member, run)
    return (
        redirect(found)
        if found.job.is_done
        else render(request, "studies/run.html", _run_context(member, found))
    )


@member_view(Permission.SEE_RESULTS)
def run_details(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    return render(
        request, "studies/details.html", _run_context(member, results_or_404(member, run, *STUDY_KINDS))
    )


@member_view(Permission.RUN_STUDIES)
@require_POST
def cancel(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    studies.cancel_run(actor=member, run=run_or_404(member, run))
    return redirect("run", member.hospital_id, run)


@member_view(Permission.RUN_STUDIES)
@require_POST
def retry(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    studies.retry_run(actor=member, run=run_or_404(member, run))
    return redirect("run", member.hospital_id, run)


@member_view(Permission.RUN_STUDIES)
@require_POST
def delete(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    study = studies.studies_of(member, with_hidden=True).get(pk=run_even_if_hidden(member, run).study_id)
    message = f"Deleted “{study}”."
    studies.delete_study(actor=member, study=study)
    messages.success(request, message)
    return redirect(STUDY_KINDS[study.kind].menu_item.route, member.hospital_id)


def _run_context(member: Member, run: Run) -> dict[str, object]:
    runs = studies.runs_of(member).filter(study=run.study).defer("summary", "version__summary")
    return {
        "run": run,
        "settings": list(studies.settings_of(run)),
        "runs": runs.order_by("-number"),
        "attrition": attrition.of_run(run, member),
    }


@member_view(Permission.RUN_STUDIES)
@require_POST
def start_standard(request: HttpRequest, member: Member, dataset: int) -> HttpResponse:
    log = log_or_404(member, dataset)
    studies.start_standard_studies(actor=member, dataset=log)
    return redirect(log)


@member_view(Permission.SEE_RESULTS)
def of_log(request: HttpRequest, member: Member, dataset: int) -> HttpResponse:
    """Show the overview's list of studies, which asks again while one is running."""
    log = log_or_404(member, dataset)
    return render(request, "studies/of_log.html", {"dataset": log} | dataset_context(member, log))

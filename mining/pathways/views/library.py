"""A hospital's named pathways and their published versions."""

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import download, posted, refusals_into, values_of
from mining.engines.indicators.pathway_limits import followable
from mining.engines.pathways.document import from_document
from mining.engines.pathways.drawing.svg import HEAT
from mining.engines.pathways.editor.versions import difference
from mining.engines.pathways.formats.export import FORMATS, MEDIA_TYPES, exported
from mining.engines.pathways.model import BLANK
from mining.pathways.charts import plain_drawing
from mining.pathways.forms.names import NamesForm
from mining.pathways.forms.studies import NewPathwayForm, SimulationForm
from mining.pathways.lookups import pathway_or_404, version_or_404
from mining.pathways.services import library, names
from mining.studies import menu
from mining.studies.services import studies
from mining.studies.views.listing import studies_under


@member_view(Permission.SEE_RESULTS)
def pathway_list(request: HttpRequest, member: Member) -> HttpResponse:
    context = studies_under(member, menu.PATHWAYS) | {"pathways": library.pathways_of(member)}
    return render(request, "pathway/list.html", context)


@member_view(Permission.DESIGN_PATHWAYS)
def new(request: HttpRequest, member: Member) -> HttpResponse:
    form = NewPathwayForm(posted(request), request.FILES or None)
    if form.is_valid():
        name, (pathway, notes) = form.cleaned_data["name"], form.cleaned_data["file"] or (BLANK, [])
        with refusals_into(form):
            saved = library.create(
                actor=member, name=name, pathway=pathway, note="Imported", import_notes=notes
            )
            proposed = names.proposal(member, pathway)
            if proposed and any(match.activity for match in proposed.matches):
                return redirect("library:names", member.hospital_id, saved.pk)
            return redirect(saved)
    return render(request, "pathway/new.html", {"form": form})


@member_view(Permission.DESIGN_PATHWAYS)
def match_names(request: HttpRequest, member: Member, pathway: int) -> HttpResponse:
    saved, logs = pathway_or_404(member, pathway), library.logs_of(member)
    draft, asked = library.draft_of(saved), (request.POST or request.GET).get("log")
    log = next((each for each in logs if str(each.pk) == asked), None)
    proposal = names.proposal(member, draft, log)
    form = NamesForm(posted(request), proposal, saved.revision) if proposal else None
    if form and form.is_valid():
        with refusals_into(form):
            revision, chosen = form.cleaned_data["revision"], form.names()
            version = names.rename(actor=member, saved=saved, revision=revision, names=chosen)
            if version:
                messages.success(request, f"Published version {version.number}, with the log's names.")
            elif chosen:
                messages.success(request, "The draft has the log's names. Look it over, then publish it.")
                return redirect("library:editor", member.hospital_id, saved.pk)
            return redirect(saved)
    context = {
        "saved": saved,
        "logs": logs,
        "proposal": proposal,
        "form": form,
        "activities": draft.activities,
    }
    return render(request, "pathway/names.html", context)


@member_view(Permission.SEE_RESULTS, shows="A hospital pathway")
def page(request: HttpRequest, member: Member, pathway: int) -> HttpResponse:
    """Show a version and what changed since another: by default the latest, against the one before it."""
    saved = pathway_or_404(member, pathway)
    versions = saved.versions.select_related("published_by").defer("document").order_by("-number")
    by_number = {str(version.number): version for version in versions}
    if not by_number and member.can(Permission.DESIGN_PATHWAYS):
        return redirect("library:editor", member.hospital_id, saved.pk)
    context: dict[str, object] = {"saved": saved, "versions": versions}
    if version := by_number.get(request.GET.get("version", ""), versions.first()):
        other = by_number.get(request.GET.get("against", str(version.number - 1)))
        shown = from_document(version.document)
        changes = difference(from_document(other.document), shown) if other else None
        checks = studies.studies_of(member).filter(
            kind="conformance", latest__parameters__pathway_id=saved.pk
        )
        context |= {
            "version": version,
            "other": other,
            "is_fresh": version.number == 1,
            "shown": shown,
            "followable": followable(shown),
            "changes": changes,
            "drawing": plain_drawing(shown, (changes.steps if changes else [], "changed", HEAT[2])),
            "formats": FORMATS,
            "simulation": SimulationForm(),
            "logs": library.logs_to_check(member, shown),
            "studies": checks,
        }
    return render(request, "pathway/page.html", context)


@member_view(Permission.SEE_RESULTS, shows="A hospital pathway")
def export(request: HttpRequest, member: Member, pathway: int, number: int, extension: str) -> HttpResponse:
    version = version_or_404(member, pathway, number)
    if extension not in MEDIA_TYPES:
        raise Http404
    return download(
        exported(from_document(version.document), extension), str(version), extension, MEDIA_TYPES[extension]
    )


@member_view(Permission.SEE_RESULTS)
@require_POST
def simulated_log(request: HttpRequest, member: Member, pathway: int, number: int) -> HttpResponse:
    version = version_or_404(member, pathway, number)
    content = library.simulated_csv(version, **values_of(SimulationForm(request.POST)))
    return download(content, f"synthetic {version}", "csv", "text/csv")


@member_view(Permission.DESIGN_PATHWAYS)
@require_POST
def delete(request: HttpRequest, member: Member, pathway: int) -> HttpResponse:
    saved = pathway_or_404(member, pathway)
    library.delete(actor=member, saved=saved)
    messages.success(request, f"Deleted “{saved}”.")
    return redirect("library:list", member.hospital_id)

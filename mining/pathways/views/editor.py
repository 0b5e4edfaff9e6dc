"""Editing a pathway's draft, and publishing it."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import refusals_into, values_of
from careweb.untouched import keep_untouched_text
from mining.engines.pathways.drawing.svg import HEAT, WARM
from mining.pathways.charts import plain_drawing
from mining.pathways.forms.editor import offer_for
from mining.pathways.lookups import pathway_or_404
from mining.pathways.services import library


class DraftForm(forms.Form):
    revision = forms.IntegerField()
    note = forms.CharField(max_length=300, required=False)


@member_view(Permission.DESIGN_PATHWAYS)
def editor(request: HttpRequest, member: Member, pathway: int) -> HttpResponse:
    saved = pathway_or_404(member, pathway)
    draft, sent = library.draft_of(saved), request.POST or request.GET
    # The numbers in a part's name hold for one revision only.
    if sent.get("revision", str(saved.revision)) != str(saved.revision):
        messages.warning(request, "Someone has changed the draft meanwhile. Look it over, then try again.")
        in_panel = "HX-Request" in request.headers
        return HttpResponse(headers={"HX-Redirect": request.path}) if in_panel else redirect(request.path)
    offer = offer_for(draft, part := sent.get("part", ""))
    if edit := next((edit for edit in offer.edits if edit.name == request.POST.get("edit")), None):
        edit.bind(request.POST)
        if edit.form.is_valid():
            keep_untouched_text(edit.form)
            with refusals_into(edit.form):
                changed = edit.change(**edit.form.cleaned_data)
                library.edit(actor=member, saved=saved, revision=saved.revision, change=lambda _: changed)
                return redirect(request.path)

    context = {"saved": saved, "offer": offer, "part": part if offer.title else ""}
    if request.headers.get("HX-Target") == "panel":
        return render(request, "pathway/editor_panel.html", context)
    reviewed = library.reviewed_draft(saved)
    altered = (reviewed.changes.steps if reviewed.changes else [], "changed", HEAT[2])
    stuck = (
        [node for problem in reviewed.soundness.problems for node in problem.nodes],
        "problem here",
        WARM,
    )
    context |= {
        "drawing": plain_drawing(draft, altered, stuck, compact=False),
        "activities": sorted({*draft.activities, *library.known_activities(member)}, key=str.casefold),
    }
    return render(request, "pathway/editor.html", reviewed._asdict() | context)


@member_view(Permission.DESIGN_PATHWAYS)
@require_POST
def undo(request: HttpRequest, member: Member, pathway: int) -> HttpResponse:
    saved = pathway_or_404(member, pathway)
    library.undo(actor=member, saved=saved, revision=values_of(DraftForm(request.POST))["revision"])
    messages.success(request, "The last edit is undone.")
    return redirect("library:editor", member.hospital_id, pathway)


@member_view(Permission.DESIGN_PATHWAYS)
@require_POST
def discard(request: HttpRequest, member: Member, pathway: int) -> HttpResponse:
    saved = pathway_or_404(member, pathway)
    library.discard(actor=member, saved=saved, revision=values_of(DraftForm(request.POST))["revision"])
    messages.success(request, "The draft is discarded.")
    return redirect(saved)


@member_view(Permission.DESIGN_PATHWAYS)
@require_POST
def publish(request: HttpRequest, member: Member, pathway: int) -> HttpResponse:
    saved = pathway_or_404(member, pathway)
    version = library.publish(actor=member, saved=saved, **values_of(DraftForm(request.POST)))
    messages.success(request, f"Published version {version.number}.")
    return redirect(saved)

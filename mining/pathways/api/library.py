"""A hospital's pathways: their drafts and published versions."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import path
from rest_framework import serializers as s

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import download
from mining.engines.pathways.document import from_document
from mining.engines.pathways.editor.versions import VersionDifference, difference
from mining.engines.pathways.formats.export import MEDIA_TYPES, exported
from mining.engines.pathways.formats.importing import imported
from mining.engines.pathways.model import BLANK
from mining.models.pathways import HospitalPathway, PathwayVersion
from mining.pathways.forms.studies import MAX_SIMULATED
from mining.pathways.lookups import pathway_or_404, version_or_404
from mining.pathways.services import library, names
from mining.web.api.resource import Resource, operation

DOCUMENT = "A pathway in Careweb's JSON format."
ANY_FILE = "application/octet-stream"


class PathwayOut(s.Serializer):
    id, name = s.IntegerField(), s.CharField()
    latest_version = s.IntegerField(source="latest", allow_null=True)
    import_notes = s.ListField(child=s.CharField(), help_text="What its file says, and it does not check.")


class PathwayIn(s.Serializer):
    name = s.CharField(max_length=100)
    document = s.DictField(required=False, help_text=DOCUMENT)
    xml = s.CharField(required=False, help_text="The text of a BPMN or PNML file, in place of a document.")


class NamesQuery(s.Serializer):
    log = s.IntegerField(min_value=1, max_value=10**18, help_text="The id of a log.")


class NameMatchOut(s.Serializer):
    step = s.CharField()
    activity = s.CharField(help_text="The log's name that is proposed. Empty if there is none.")
    is_certain = s.BooleanField(help_text="Whether the two differ only in spelling.")


class NameProposalOut(s.Serializer):
    matches = NameMatchOut(many=True)


class PathwayVersionOut(s.Serializer):
    number, note = s.IntegerField(), s.CharField()
    published_by, published_at = s.CharField(), s.DateTimeField()


class DraftRevision(s.Serializer):
    revision = s.IntegerField(help_text="The draft's, as last read. Any other is refused.")


class DraftIn(DraftRevision):
    document = s.DictField(help_text=DOCUMENT)


class NamesIn(DraftRevision):
    names = s.DictField(
        child=s.CharField(max_length=300, allow_null=True), help_text="New names by step. Null leaves it out."
    )


class PublicationIn(DraftRevision):
    note = s.CharField(max_length=300, allow_blank=True, default="")


class PathwayChanges(s.Serializer):
    added, removed = (s.ListField(child=s.CharField()) for _ in range(2))


class DraftOut(DraftIn):
    problems = s.ListField(
        child=s.CharField(), source="soundness.problems", help_text="How a patient could get stuck."
    )
    checked_in_full = s.BooleanField(
        source="soundness.complete", help_text="False if the soundness check reached its limit."
    )
    publishable = s.BooleanField()
    changes = PathwayChanges(allow_null=True, help_text="Since the latest version.")


class PathwayFormat(s.Serializer):
    ending = s.ChoiceField(list(MEDIA_TYPES), default="json")


class AgainstQuery(s.Serializer):
    against = s.IntegerField(min_value=1, max_value=10**9, help_text="The number of another version.")


class SimulationQuery(s.Serializer):
    cases = s.IntegerField(min_value=1, max_value=MAX_SIMULATED, default=100)
    seed = s.IntegerField(default=0)


class Pathways(Resource):
    @operation(Permission.SEE_RESULTS, "The hospital's pathways", gives=PathwayOut, paged=True)
    def get(self, member: Member) -> QuerySet[HospitalPathway]:
        return library.pathways_of(member)

    @operation(Permission.DESIGN_PATHWAYS, "Add a pathway", takes=PathwayIn, gives=PathwayOut, status=201)
    def post(self, member: Member, body: dict[str, Any]) -> HospitalPathway:
        """A sound document becomes version 1. Any other, or none, becomes a draft."""
        if "xml" in body and "document" in body:
            raise s.ValidationError({"xml": "Give either this or a document."})
        pathway = from_document(body["document"]) if "document" in body else BLANK
        pathway, notes = imported(body["xml"]) if "xml" in body else (pathway, [])
        saved = library.create(actor=member, name=body["name"], pathway=pathway, import_notes=notes)
        return pathway_or_404(member, saved.pk)


class Names(Resource):
    @operation(
        Permission.DESIGN_PATHWAYS,
        "The draft's steps that a log lacks",
        query=NamesQuery,
        gives=NameProposalOut,
    )
    def get(self, member: Member, id: int, query: dict[str, Any]) -> names.Proposal | None:
        draft = library.draft_of(pathway_or_404(member, id))
        return names.proposal(member, draft, get_object_or_404(library.logs_of(member), pk=query["log"]))

    @operation(Permission.DESIGN_PATHWAYS, "Rename a pathway's steps", takes=NamesIn, gives=PathwayOut)
    def post(self, member: Member, id: int, body: dict[str, Any]) -> HospitalPathway:
        """The result is published if it is sound, unless the draft holds other edits."""
        names.rename(actor=member, saved=pathway_or_404(member, id), **body)
        return pathway_or_404(member, id)


class OnePathway(Resource):
    @operation(Permission.DESIGN_PATHWAYS, "Delete a pathway and its versions")
    def delete(self, member: Member, id: int) -> None:
        library.delete(actor=member, saved=pathway_or_404(member, id))


class DraftOfPathway(Resource):
    @operation(Permission.DESIGN_PATHWAYS, "A pathway's draft, checked", gives=DraftOut)
    def get(self, member: Member, id: int) -> library.Draft:
        return library.reviewed_draft(pathway_or_404(member, id))

    @operation(Permission.DESIGN_PATHWAYS, "Replace a pathway's draft", takes=DraftIn, gives=DraftOut)
    def put(self, member: Member, id: int, body: dict[str, Any]) -> library.Draft:
        saved, pathway = pathway_or_404(member, id), from_document(body["document"])
        library.edit(actor=member, saved=saved, revision=body["revision"], change=lambda _: pathway)
        return library.reviewed_draft(saved)


class Undo(Resource):
    @operation(Permission.DESIGN_PATHWAYS, "Undo a draft's last edit", takes=DraftRevision, gives=DraftOut)
    def post(self, member: Member, id: int, body: dict[str, Any]) -> library.Draft:
        library.undo(actor=member, saved=(saved := pathway_or_404(member, id)), **body)
        return library.reviewed_draft(saved)


class Discard(Resource):
    @operation(Permission.DESIGN_PATHWAYS, "Discard a draft", takes=DraftRevision)
    def post(self, member: Member, id: int, body: dict[str, Any]) -> None:
        library.discard(actor=member, saved=pathway_or_404(member, id), **body)


class Versions(Resource):
    @operation(Permission.SEE_RESULTS, "A pathway's versions", gives=PathwayVersionOut, paged=True)
    def get(self, member: Member, id: int) -> QuerySet[PathwayVersion]:
        versions = pathway_or_404(member, id).versions.select_related("published_by")
        return versions.defer("document").order_by("number")

    @operation(
        Permission.DESIGN_PATHWAYS,
        "Publish the draft",
        takes=PublicationIn,
        gives=PathwayVersionOut,
        status=201,
    )
    def post(self, member: Member, id: int, body: dict[str, Any]) -> PathwayVersion:
        return library.publish(actor=member, saved=pathway_or_404(member, id), **body)


class VersionFile(Resource):
    @operation(
        Permission.SEE_RESULTS, "A version of a pathway, as a file", query=PathwayFormat, gives=ANY_FILE
    )
    def get(self, member: Member, id: int, number: int, query: dict[str, Any]) -> HttpResponse:
        version, extension = version_or_404(member, id, number), query["ending"]
        return download(
            exported(from_document(version.document), extension), str(version), extension, ANY_FILE
        )


class VersionChanges(Resource):
    @operation(Permission.SEE_RESULTS, "What changed in a version", query=AgainstQuery, gives=PathwayChanges)
    def get(self, member: Member, id: int, number: int, query: dict[str, Any]) -> VersionDifference:
        return difference(
            *(from_document(version_or_404(member, id, n).document) for n in (query["against"], number))
        )


class Simulation(Resource):
    @operation(
        Permission.SEE_RESULTS, "A synthetic log from a version", query=SimulationQuery, gives="text/csv"
    )
    def get(self, member: Member, id: int, number: int, query: dict[str, Any]) -> HttpResponse:
        version = version_or_404(member, id, number)
        return download(library.simulated_csv(version, **query), f"synthetic {version}", "csv", "text/csv")


_VERSION = "pathways/<int:id>/versions/<int:number>"
urlpatterns = [
    path("pathways/", Pathways.as_view(), name="pathways"),
    path("pathways/<int:id>/", OnePathway.as_view(), name="pathway"),
    path("pathways/<int:id>/names/", Names.as_view(), name="pathway_names"),
    path("pathways/<int:id>/draft/", DraftOfPathway.as_view(), name="draft"),
    path("pathways/<int:id>/draft/undo/", Undo.as_view(), name="undo_edit"),
    path("pathways/<int:id>/draft/discard/", Discard.as_view(), name="discard_draft"),
    path("pathways/<int:id>/versions/", Versions.as_view(), name="pathway_versions"),
    path(f"{_VERSION}/file/", VersionFile.as_view(), name="pathway_file"),
    path(f"{_VERSION}/changes/", VersionChanges.as_view(), name="pathway_changes"),
    path(f"{_VERSION}/simulation/", Simulation.as_view(), name="simulation"),
]

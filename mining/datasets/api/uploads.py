"""Uploads, by the same steps as the wizard."""

from pathlib import PurePath
from typing import Any

from django.urls import path
from rest_framework import parsers
from rest_framework import serializers as s

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.datasets.forms.uploads import MAX_BYTES, TOO_LARGE, as_one_file, name_of, recipe_in
from mining.datasets.lookups import dataset_or_404, upload_or_404
from mining.datasets.services import saved_recipes, uploads
from mining.datasets.services.logs import recipes
from mining.datasets.services.upload_kinds import UPLOAD_KINDS
from mining.models.jobs import Job
from mining.models.uploads import Upload
from mining.web.api.resource import JobOut, Resource, operation

FILE_KINDS = {name: kind for name, kind in UPLOAD_KINDS.items() if kind.takes_file}


class KindOut(s.Serializer):
    name = s.CharField()
    explanation = s.CharField()
    dataset_kind = s.CharField()
    starts_dataset = s.BooleanField()
    options = s.DictField(source="options.model_json_schema", help_text="Their JSON Schema.")

    class Meta:
        ref_name = "UploadKind"


class NewUpload(s.Serializer):
    file = s.FileField(help_text="Send this field once for each file, if the kind takes several.")
    kind = s.ChoiceField(list(FILE_KINDS), default="log")
    name = s.CharField(max_length=100, required=False, help_text="Of the new dataset.")
    dataset = s.IntegerField(required=False, help_text="To add the file to one that exists.")
    replaces = s.BooleanField(default=False, help_text="Replace that log's content instead of adding to it.")
    recipe = s.FileField(required=False, help_text="For a log. By default the log's own, or a proposal.")


class Step(s.Serializer):
    options = s.DictField(required=False, help_text="As /api/upload-kinds/ gives them. The rest are guessed.")


class UploadOut(JobOut):
    id = s.IntegerField()
    kind = s.CharField()
    step = s.CharField(source="job.kind", help_text="preview or import: the step that `state` is about.")
    dataset = s.IntegerField(source="dataset_id", allow_null=True)
    preview = s.DictField(
        allow_null=True, help_text="With `is_partial`, it is of the top of a large file, and not yet of all."
    )
    recipe = s.SerializerMethodField(help_text="The one that is followed. An event log needs none.")
    problem = s.SerializerMethodField(help_text="What stops the import, and the option that fixes it.")

    def get_recipe(self, upload: Upload) -> dict[str, Any] | None:
        recipe = recipes.followed(upload)
        return saved_recipes.portable(recipe) if recipe else None

    def get_problem(self, upload: Upload) -> dict[str, Any]:
        return uploads.problem_with(upload)

    def to_representation(self, upload: Upload) -> dict[str, Any]:
        uploads.note_patients(self.context["member"], upload)
        return super().to_representation(upload)


class Kinds(Resource):
    @operation(Permission.SEE_RESULTS, "Kinds of upload", gives=KindOut, paged=True)
    def get(self, member: Member) -> list[object]:
        return list(FILE_KINDS.values())


class Uploads(Resource):
    parser_classes = [parsers.MultiPartParser]

    @operation(Permission.SEE_IDENTITY, "Upload a file", takes=NewUpload, gives=UploadOut, status=201)
    def post(self, member: Member, body: dict[str, Any]) -> Upload:
        """Starts its preview. Admins upload any kind, and physicians labels."""
        kind, file = UPLOAD_KINDS[body["kind"]], body["file"]
        files = self.request.FILES.getlist("file") if kind.takes_many_files else [file]
        if sum(each.size for each in files) > MAX_BYTES:
            raise s.ValidationError({"file": TOO_LARGE})
        if "dataset" not in body and not kind.starts_dataset:
            raise s.ValidationError({"dataset": "This kind of file is added to a dataset that exists."})
        into = dataset_or_404(member, body["dataset"], kind.dataset_kind) if "dataset" in body else None
        name = into.name if into else body.get("name", PurePath(file.name).stem[:100])
        recipe = recipe_in(body["recipe"]) if "recipe" in body else None
        with as_one_file(files) as content:
            return uploads.receive(
                actor=member,
                kind=kind.name,
                file=content,
                file_name=name_of(files),
                name=name,
                dataset=into,
                replaces=body["replaces"],
                recipe=recipe,
            )


class OneUpload(Resource):
    @operation(Permission.SEE_IDENTITY, "An upload and its preview", gives=UploadOut)
    def get(self, member: Member, id: int) -> Upload:
        return upload_or_404(member, id)

    @operation(Permission.SEE_IDENTITY, "Discard an upload")
    def delete(self, member: Member, id: int) -> None:
        uploads.discard(actor=member, upload=upload_or_404(member, id))


class PreviewAgain(Resource):
    @operation(Permission.SEE_IDENTITY, "Preview with other options", takes=Step, gives=UploadOut, status=202)
    def post(self, member: Member, id: int, body: dict[str, Any]) -> Upload:
        return _proceed(member, upload_or_404(member, id), body, Job.Kind.PREVIEW)


class Import(Resource):
    @operation(Permission.SEE_IDENTITY, "Import an upload", takes=Step, gives=UploadOut, status=202)
    def post(self, member: Member, id: int, body: dict[str, Any]) -> Upload:
        """There is no need to wait for the preview."""
        return _proceed(member, upload_or_404(member, id), body, Job.Kind.IMPORT)


def _proceed(member: Member, upload: Upload, body: dict[str, Any], step: Job.Kind) -> Upload:
    options = UPLOAD_KINDS[upload.kind].options.checked(upload.options | body.get("options", {}))
    if upload.chunks.exists():
        uploads.proceed(actor=member, upload=upload, options=options, step=step)
    return upload_or_404(member, upload.pk)


urlpatterns = [
    path("upload-kinds/", Kinds.as_view(), name="upload_kinds"),
    path("uploads/", Uploads.as_view(), name="uploads"),
    path("uploads/<int:id>/", OneUpload.as_view(), name="upload"),
    path("uploads/<int:id>/preview/", PreviewAgain.as_view(), name="preview"),
    path("uploads/<int:id>/import/", Import.as_view(), name="import"),
]

"""The recipes of uploads and logs."""

import json
from typing import Any

from django.http import Http404
from django.urls import path
from rest_framework import serializers as s

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.errors import Refusal
from mining.datasets.api.uploads import UploadOut
from mining.datasets.lookups import log_or_404, upload_or_404
from mining.datasets.services import saved_recipes, uploads
from mining.datasets.services.logs import recipes
from mining.engines.logs.recipes.description import describe
from mining.engines.logs.recipes.recipe import Recipe
from mining.engines.parameters import InvalidParameter
from mining.models.jobs import Job
from mining.models.uploads import Upload
from mining.web.api.resource import Resource, operation


class RecipeIn(s.Serializer):
    recipe = s.DictField(allow_null=True, help_text="Null asks for a proposal.")


class TrialIn(s.Serializer):
    recipe = s.DictField(required=False, help_text="By default the upload's.")
    case = s.CharField(required=False, help_text="One of `cases`. By default one of middling length.")


class StepCountOut(s.Serializer):
    table, kind, title = (s.CharField() for _ in range(3))
    rows, used, unlinked = (s.IntegerField() for _ in range(3))
    left_out = s.DictField(child=s.IntegerField(), help_text="By reason.")


class RecipeOut(s.Serializer):
    description = s.DictField(child=s.ListField(child=s.CharField()), help_text="Sentences on each table.")
    steps = StepCountOut(many=True)


class TrialOut(RecipeOut):
    problem = s.DictField(allow_null=True)
    is_whole = s.BooleanField(help_text="Whether it tried every row. Otherwise it counts nothing.")
    needs_extract = s.BooleanField(help_text="Whether the recipe must be put before it can show a case.")
    case_count, event_count = (s.IntegerField(allow_null=True) for _ in range(2))
    cases = s.ListField(child=s.CharField(), help_text="Those that can be shown.")
    shown = s.DictField(allow_null=True, help_text="One whole case: its `attributes` and `events`.")


class SavedRecipeOut(RecipeOut):
    recipe = s.DictField()
    file_name = s.CharField(help_text="Of the upload whose rows `steps` counts.")


class UploadRecipe(Resource):
    @operation(Permission.MANAGE_DATA, "Set an upload's recipe", takes=RecipeIn, gives=UploadOut, status=202)
    def put(self, member: Member, id: int, body: dict[str, Any]) -> Upload:
        """Starts a preview with it."""
        upload = _log_upload(member, id)
        recipe = None if body["recipe"] is None else _recipe(body["recipe"])
        uploads.proceed(
            actor=member,
            upload=upload,
            options=recipes.options_for(upload, recipe),
            step=Job.Kind.PREVIEW,
            recipe=recipe,
            drops_recipe=not recipe,
            new_extract=True,
        )
        return upload_or_404(member, id)


class Trial(Resource):
    @operation(Permission.MANAGE_DATA, "Try a recipe on an upload", takes=TrialIn, gives=TrialOut)
    def post(self, member: Member, id: int, body: dict[str, Any]) -> dict[str, Any]:
        """Answers at once, from an extract of the files, and changes nothing."""
        upload = _log_upload(member, id)
        recipe = _recipe(body["recipe"]) if "recipe" in body else recipes.followed(upload)
        if not (recipe and (extract := recipes.extract_of(upload))):
            raise Refusal("The files have not been read by a recipe yet. Put one, and wait for its preview.")
        options = recipes.options_for(upload, recipe)
        trial = recipes.trial(member, extract, recipe, options, body.get("case", ""))
        recipes.note_cases(member, trial.cases)
        return trial.model_dump() | {"description": describe(recipe)}


class LogRecipe(Resource):
    @operation(Permission.MANAGE_DATA, "A log's recipe", gives=SavedRecipeOut)
    def get(self, member: Member, id: int) -> dict[str, Any]:
        if not (saved := saved_recipes.of(log_or_404(member, id).version)):
            raise Http404
        return vars(saved) | {
            "recipe": saved_recipes.portable(saved.recipe),
            "description": describe(saved.recipe),
        }


def _log_upload(member: Member, id: int) -> Upload:
    upload = upload_or_404(member, id)
    if upload.kind != "log":
        raise InvalidParameter("recipe", "Only an event log takes a recipe.")
    if not upload.chunks.exists():
        raise Refusal("This upload has been imported, or could not be read. Upload the files again.")
    return upload


def _recipe(content: dict[str, Any]) -> Recipe:
    return Recipe.from_json(json.dumps(content))


urlpatterns = [
    path("uploads/<int:id>/recipe/", UploadRecipe.as_view(), name="upload_recipe"),
    path("uploads/<int:id>/trial/", Trial.as_view(), name="try_recipe"),
    path("logs/<int:id>/recipe/", LogRecipe.as_view(), name="log_recipe"),
]

"""The editor of an upload's recipe, and the recipe that a log has saved."""

from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import download, posted
from mining.datasets import recipe_display
from mining.datasets.forms.recipes import RecipeEditor
from mining.datasets.forms.uploads import RecipeOptionsForm
from mining.datasets.lookups import log_or_404, upload_or_404
from mining.datasets.services import saved_recipes, uploads
from mining.datasets.services.logs import recipes
from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.recipes.recipe import Recipe
from mining.engines.logs.recipes.reports import RecipePreview, StepCount
from mining.models.jobs import Job
from mining.models.uploads import Upload

SHOWN_ROWS = 5


@member_view(Permission.MANAGE_DATA, shows="An upload's recipe, with one of its cases")
def editor(request: HttpRequest, member: Member, upload: int) -> HttpResponse:
    found = upload_or_404(member, upload)
    if not (recipes.is_editable(found) and found.followed_recipe):
        return redirect(found)
    page = _EditorPage(request, member, found, Recipe.checked(found.followed_recipe))
    if response := page.act(request.POST.get("action", "")):
        return response
    template = "recipes/editor_form.html" if "HX-Request" in request.headers else "recipes/editor.html"
    return render(request, template, page.context())


class _EditorPage:
    def __init__(self, request: HttpRequest, member: Member, upload: Upload, saved: Recipe) -> None:
        self.request, self.member, self.upload, self.saved = request, member, upload, saved
        self.extract = recipes.extract_of(upload)
        self.facts = self.extract.facts if self.extract else []
        self.editor = RecipeEditor(saved, posted(request), self.facts)
        self.recipe, self.form = self.editor.recipe, RecipeOptionsForm(posted(request), upload)
        stored = ReadOptions.checked(upload.options)
        self.options: ReadOptions = self.form.checked if self.form.is_valid() else stored
        self.is_valid = not (self.editor.error or self.form.errors)
        same_anyway = {"skip_bad_rows": self.options.skip_bad_rows}
        self.is_changed = (self.recipe, self.options) != (saved, stored.model_copy(update=same_anyway))
        self.may_study = not upload.dataset and member.can(Permission.RUN_STUDIES)

    def act(self, action: str) -> HttpResponse | None:
        """Do what a button asks for. A change of a field is only tried."""
        about: dict[str, Any] = {"actor": self.member, "upload": self.upload}
        if action == "propose":
            zone = ReadOptions(timezone=self.options.timezone, encoding=self.options.encoding)
            uploads.proceed(**about, options=zone, step=Job.Kind.PREVIEW, drops_recipe=True)
            return redirect(self.upload)
        if action not in ("download", "preview", "import") or not self.is_valid:
            return None
        if action == "download":
            return _download(recipes.settled(self.recipe, self.options), self.upload.name)
        # Leave to drop bad rows was for those on show, and another recipe may have others.
        skips = self.options.skip_bad_rows and not self.is_changed
        then_study = self.may_study and "then_study" in self.request.POST
        uploads.proceed(
            **about,
            options=self.options.model_copy(update={"skip_bad_rows": skips}),
            step=Job.Kind(action),
            recipe=self.recipe,
            new_extract="new_extract" in self.request.POST,
            then_study=then_study,
        )
        # So that the box is still unticked after another preview, or a refusal.
        return redirect(self.upload.get_absolute_url() + "?no_studies" * (self.may_study and not then_study))

    def context(self) -> dict[str, object]:
        upload, case = self.upload, self.request.POST.get("case", "")
        trial = (
            recipes.trial(self.member, self.extract, self.recipe, self.options, case)
            if self.extract
            else None
        )
        # What the whole files gave holds only for the recipe and options with which they were read.
        whole = {} if self.is_changed else uploads.current_preview(upload)
        bad_rows = [] if self.is_changed else uploads.bad_rows_of(upload)
        problem = {} if self.is_changed else uploads.problem_with(upload)
        if bad_rows or problem:
            uploads.note_patients(self.member, upload)
        if trial and trial.problem and not (problem or whole):
            problem = trial.problem.model_dump()
        self.form.ask(problem, shows_bad_rows=bool(bad_rows))
        counts = whole if whole.get("event_count") else trial.model_dump(exclude={"tables"}) if trial else {}
        steps = [StepCount(**step) for step in counts.get("steps", ())]
        sent = posted(self.request)
        return {
            "upload": upload,
            "editor": self.editor,
            "recipe": self.recipe.to_json(),
            "form": self.form,
            "cards": recipe_display.table_cards(self.recipe, steps, self.facts, self.saved),
            "first_rows": self._first_rows(),
            "problem": {"message": self.editor.error} if self.editor.error else problem,
            "preview": whole,
            "counts": counts if counts.get("event_count") else None,
            "bad_rows": bad_rows,
            "trial": trial,
            "is_changed": self.is_changed,
            "is_counting": upload.job.is_active and not (self.is_changed and trial),
            "may_study": self.may_study,
            "then_study": "then_study" in sent if sent else "no_studies" not in self.request.GET,
        } | (self._one_case(trial) if trial else {})

    def _one_case(self, trial: RecipePreview) -> dict[str, object]:
        if not trial.shown:
            return {}
        place, count = trial.cases.index(trial.shown.case), len(trial.cases)
        neighbours = [trial.cases[(place + step) % count] for step in (-1, 1)] if count > 1 else []
        recipes.note_cases(self.member, neighbours)
        timeline = recipe_display.timeline(trial.shown, self.recipe, self.options.timezone)
        return {"timeline": timeline, "neighbours": neighbours, "zone": self.options.timezone}

    def _first_rows(self) -> list[list[str]]:
        """Return the top of the open table, and note the patients in it and in its filters."""
        if self.editor.open is None:
            return []
        name = self.recipe.tables[self.editor.open].name
        if not (facts := next((each for each in self.facts if each.name == name), None)):
            return []
        rows = facts.rows[:SHOWN_ROWS]
        cells = {column: [row[at] for row in rows] for at, column in enumerate(facts.columns)}
        for column in self.editor.filtered_columns() & facts.value_counts.keys():
            cells[column] += facts.value_counts[column]
        recipes.note_cells(self.member, self.recipe, name, cells)
        return rows


@member_view(Permission.MANAGE_DATA, shows="A log's recipe")
def saved(request: HttpRequest, member: Member, dataset: int) -> HttpResponse:
    log = log_or_404(member, dataset)
    found = saved_recipes.of(log.version)
    cards = recipe_display.table_cards(found.recipe, found.steps) if found else []
    return render(request, "recipes/saved.html", {"dataset": log, "saved": found, "cards": cards})


@member_view(Permission.MANAGE_DATA, shows="A log's recipe")
def download_saved(request: HttpRequest, member: Member, dataset: int) -> HttpResponse:
    log = log_or_404(member, dataset)
    if not (found := saved_recipes.of(log.version)):
        raise Http404
    return _download(found.recipe, log.name)


def _download(recipe: Recipe, name: str) -> HttpResponse:
    return download(saved_recipes.as_file(recipe), f"{name} recipe", "json", "application/json")

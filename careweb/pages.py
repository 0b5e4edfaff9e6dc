"""What views of every app share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

from django import forms
from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from careweb.errors import Refusal
from careweb.paging import Counted

PAGE_SIZE = 50


def posted(request: HttpRequest) -> QueryDict | None:
    """Return the posted data, if any. Unlike `request.POST or None`, it binds a form with nothing ticked."""
    return request.POST if request.method == "POST" else None


@contextmanager
def refusals_into(form: forms.BaseForm) -> Iterator[None]:
    """Show a service's refusal in the form, at its field if it names one."""
    try:
        yield
    except Refusal as refusal:
        field = getattr(refusal, "field", None)
        form.add_error(field if field in form.fields else None, str(refusal))


def values_of(form: forms.BaseForm) -> dict[str, Any]:
    """Return a form's values, or refuse. It is for forms of buttons, which have no page to show errors on."""
    if not form.is_valid():
        raise Refusal(" ".join(f"{name}: {errors[0]}" for name, errors in form.errors.items()))
    return form.cleaned_data


def download(content: bytes | str, name: str, extension: str, content_type: str) -> HttpResponse:
    return HttpResponse(content, content_type=content_type, headers=attachment(name, extension))


def attachment(name: str, extension: str) -> dict[str, Any]:
    """Return the header that makes a response a file to save."""
    return {
        "Content-Disposition": content_disposition_header(True, f"{slugify(name) or 'careweb'}.{extension}")
    }


class FilterForm(forms.Form):
    """The filters and page number of a list. Pages post it, so that what is typed stays out of URLs."""

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request.POST if request.method == "POST" else request.GET)

    def value(self, name: str) -> Any:
        """Return a field's value, or None if it is missing or not valid."""
        self.is_valid()
        return self.cleaned_data.get(name)

    def offer(self, name: str, choices: Sequence[tuple[object, Any]]) -> None:
        cast(forms.ChoiceField, self.fields[name]).choices = choices

    def page_of(self, rows: Any, count: int | None = None) -> Page:
        """Return the page asked for. A known `count` spares the database counting a large table."""
        listed: Any = Counted(rows, count) if isinstance(rows, QuerySet) else rows
        return Paginator(listed, PAGE_SIZE).get_page(self.data.get("page"))

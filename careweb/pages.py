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
    """Unlike `request.POST or None`, binds a form whose boxes were all left unticked."""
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
    """For a form of buttons and hidden fields, which has no page of its own to show errors on."""
    if not form.is_valid():
        raise Refusal(" ".join(f"{name}: {errors[0]}" for name, errors in form.errors.items()))
    return form.cleaned_data


def download(content: bytes | str, name: str, ending: str, content_type: str) -> HttpResponse:
    disposition = content_disposition_header(True, f"{slugify(name) or 'careweb'}.{ending}")
    return HttpResponse(content, content_type=content_type, headers={"Content-Disposition": disposition})


class FilterForm(forms.Form):
    """The filters and page number of a list. Pages post it, so that what is typed stays out of URLs."""

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request.POST if request.method == "POST" else request.GET)

    def value(self, name: str) -> Any:
        """None for a field that is missing or not valid."""
        self.is_valid()
        return self.cleaned_data.get(name)

    def offer(self, name: str, choices: Sequence[tuple[object, Any]]) -> None:
        cast(forms.ChoiceField, self.fields[name]).choices = choices

    def page_of(self, rows: Any, count: int | None = None) -> Page:
        """Pass `count` where it is known, to spare the database counting a large table."""
        listed: Any = Counted(rows, count) if isinstance(rows, QuerySet) else rows
        return Paginator(listed, PAGE_SIZE).get_page(self.data.get("page"))

"""The screen that takes the place of a patient who was erased while a physician had them open."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import Http404, HttpRequest
from django.http.response import HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import reverse

from careweb.accounts.access import View
from careweb.accounts.models import Member


def explain_erasure(
    case_route: str, next_route: str, *, within: str, next_is_within: bool = True
) -> Callable[[View], View]:
    """Turn a view's 404 for an erased patient into a screen that says so, and leads to the next case.

    The patient's pseudonym is in the URL, or else in the form. `within` names the URL argument (a run, a log
    or a monitor) that the routes take.
    """

    def decorate(view: View) -> View:
        @wraps(view)
        def explained(request: HttpRequest, member: Member, **arguments: Any) -> HttpResponseBase:
            try:
                return view(request, member, **arguments)
            except Http404:
                pseudonym = arguments.get("pseudonym") or request.POST.get("pseudonym", "")
                erased = member.hospital.erased_patients
                if "\0" in pseudonym or not erased.filter(pseudonym=pseudonym).exists():
                    raise
            scope = [member.hospital_id, arguments[within]]
            if request.method == "POST":
                return redirect(case_route, *scope, pseudonym)
            context = {"next_url": reverse(next_route, args=scope if next_is_within else scope[:1])}
            # htmx would leave the patient on the screen after an error status.
            status = 200 if request.headers.get("HX-Request") else 404
            return render(request, "review/erased.html", context, status=status)

        return explained

    return decorate

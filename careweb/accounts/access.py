"""Access control and auditing for every page of a hospital."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.utils import timezone

from careweb import locks
from careweb.accounts import two_factor
from careweb.accounts.models import Hospital, Member, User
from careweb.accounts.roles import Permission
from careweb.audit import trail
from careweb.audit.models import Entry
from careweb.errors import Refusal

View = Callable[..., HttpResponseBase]


def signed_in_user(request: HttpRequest) -> User:
    assert isinstance(request.user, User)
    return request.user


def member_view(permission: Permission, shows: str = "") -> Callable[[View], View]:
    """Call `view(request, member, ...)`. Outsiders get 404 and a missing role 403, both audited."""

    def decorate(view: View) -> View:
        @wraps(view)
        def guarded(request: HttpRequest, hospital: int, **arguments: Any) -> HttpResponseBase:
            member = _membership(request, hospital)
            if to_two_factor := two_factor.redirect_if_needed(request, member):
                return to_two_factor
            request.member = member  # type: ignore[attr-defined]
            try:
                return as_member(
                    request, member, permission, shows, lambda: view(request, member, **arguments)
                )
            except Refusal as refusal:
                with timezone.override(member.hospital.zone):
                    template = getattr(refusal, "template", "refused.html")
                    return render(request, template, {"refusal": refusal}, status=409)

        return guarded

    return decorate


def as_member(
    request: HttpRequest,
    member: Member,
    permission: Permission,
    shows: str,
    respond: Callable[[], HttpResponseBase],
) -> HttpResponseBase:
    """Check the permission and audit the answer, for pages and the API alike.

    `shows` names what is shown, for the audit trail, which also gets the patients that were named. An
    attachment counts as an export. Changes are recorded by the services that make them.
    """
    try:
        member.require(permission)
        with timezone.override(member.hospital.zone), locks.refusing_to_wait():
            response = respond()
    except PermissionDenied as denied:
        trail.record(member, Entry.Kind.REFUSAL, str(denied), path=request.path)
        raise
    if response.status_code < 300 and (shows or member.patients_seen):
        exported = response.get("Content-Disposition", "").startswith("attachment")
        kind = Entry.Kind.EXPORT if exported else Entry.Kind.READ
        trail.record(member, kind, shows or "Cases", path=request.path, patients=member.patients_seen)
    return response


def member_context(request: HttpRequest) -> dict[str, object]:
    """Give templates `member`, and `can.run_studies` and the like."""
    member = getattr(request, "member", None)
    return {"member": member, "can": dict.fromkeys(member.permissions, True)} if member else {}


def _membership(request: HttpRequest, hospital_id: int) -> Member:
    user = signed_in_user(request)
    if member := user.memberships.select_related("hospital").filter(hospital=hospital_id).first():
        return member
    # One with no members is being erased, and takes no more entries.
    if hospital := Hospital.objects.filter(pk=hospital_id, members__isnull=False).first():
        outsider = Member(user=user, hospital=hospital)
        trail.record(outsider, Entry.Kind.REFUSAL, "Not a member of this hospital.", path=request.path)
    raise Http404

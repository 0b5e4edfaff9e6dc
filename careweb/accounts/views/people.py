from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST

from careweb.accounts import flash, links, members, two_factor
from careweb.accounts.access import member_view
from careweb.accounts.forms import InvitationForm, RolesForm
from careweb.accounts.models import Link, Member
from careweb.accounts.roles import Permission, Role
from careweb.pages import posted, refusals_into


@member_view(Permission.MANAGE_MEMBERS)
def people(request: HttpRequest, member: Member) -> HttpResponse:
    form = InvitationForm(posted(request))
    if form.is_valid():
        with refusals_into(form):
            url = links.invite(actor=member, **form.cleaned_data)
            return _show_link(request, member, url, form.cleaned_data["email"], "join", "7 days")
    context = {
        "form": form,
        "people": member.hospital.members.select_related("user").order_by("user__name"),
        "with_two_factor": set(
            member.hospital.members.filter(user__authenticator__isnull=False).values_list("pk", flat=True)
        ),
        "invitations": links.invitations_to(member.hospital).order_by("email"),
    }
    return flash.render_with_secret(request, "accounts/people.html", context)


@member_view(Permission.MANAGE_MEMBERS)
def person(request: HttpRequest, member: Member, person: int) -> HttpResponse:
    colleague = _colleague(member, person)
    form = RolesForm(posted(request), initial={"roles": colleague.roles})
    open_links, tokens = _links_and_tokens(colleague)
    if form.is_valid():
        with refusals_into(form):
            roles = form.cleaned_data["roles"]
            members.set_roles(actor=member, member=colleague, roles=roles)
            messages.success(request, f"Saved the roles of {colleague.user}.")
            _warn_of_revoked(
                request,
                [] if Role.ADMIN in roles else open_links,
                [token for token in tokens if token.role not in roles],
            )
            return (
                redirect(member.hospital) if colleague == member else redirect("people", member.hospital_id)
            )
    context = {
        "form": form,
        "person": colleague,
        "has_two_factor": two_factor.is_on(colleague.user),
        "open_links": open_links,
        "tokens": tokens,
    }
    return render(request, "accounts/person.html", context)


@member_view(Permission.MANAGE_MEMBERS)
@require_POST
def remove(request: HttpRequest, member: Member, person: int) -> HttpResponse:
    colleague = _colleague(member, person)
    revoked = _links_and_tokens(colleague)
    members.remove_member(actor=member, member=colleague)
    messages.success(request, f"{colleague.user} no longer has access.")
    _warn_of_revoked(request, *revoked)
    return redirect("start") if person == member.pk else redirect("people", member.hospital_id)


@member_view(Permission.MANAGE_MEMBERS)
@require_POST
def password_link(request: HttpRequest, member: Member, person: int) -> HttpResponse:
    user = _colleague(member, person).user
    url = links.password_reset_link(actor=member, user=user)
    return _show_link(request, member, url, user.email, "choose a new password", "24 hours")


@member_view(Permission.MANAGE_MEMBERS)
@require_POST
def reset_two_factor(request: HttpRequest, member: Member, person: int) -> HttpResponse:
    user = _colleague(member, person).user
    two_factor.reset(actor=member, user=user)
    messages.success(request, f"{user} is signed out everywhere, and can now sign in without a code.")
    return redirect("people", member.hospital_id)


@member_view(Permission.MANAGE_MEMBERS)
@require_POST
def withdraw(request: HttpRequest, member: Member, invitation: int) -> HttpResponse:
    link = get_object_or_404(links.invitations_to(member.hospital), pk=invitation)
    links.withdraw_invitation(actor=member, link=link)
    messages.success(request, f"The invitation of {link.email} no longer works.")
    return redirect("people", member.hospital_id)


def _colleague(member: Member, person: int) -> Member:
    return get_object_or_404(member.hospital.members.select_related("user"), pk=person)


def _links_and_tokens(colleague: Member) -> tuple[list[Link], list[Any]]:
    """Return the links and API tokens that work only while the member has their roles."""
    tokens = colleague.tokens.filter(expires_at__gt=timezone.now()).order_by("name")
    return list(members.open_links(colleague)), list(tokens)


def _warn_of_revoked(request: HttpRequest, open_links: list[Link], tokens: list[Any]) -> None:
    if ended := [*(f"the {link}" for link in open_links), *(f"the API token “{token}”" for token in tokens)]:
        messages.warning(request, f"No longer working: {', '.join(ended)}. Make new ones if they are needed.")


def _show_link(
    request: HttpRequest, member: Member, url: str, email: str, purpose: str, lifetime: str
) -> HttpResponse:
    advice = (
        f"Give this link to {email} and nobody else: whoever opens it can {purpose}. "
        f"It works once, for {lifetime}, and is not shown again."
    )
    page = reverse("people", args=[member.hospital_id])
    return flash.redirect_with_secret(request, page, value=url, advice=advice)

"""The pages behind one-time links."""

from collections.abc import Callable
from functools import wraps

from allauth.account.utils import perform_login
from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from careweb.accounts import links
from careweb.accounts.access import View
from careweb.accounts.forms import FirstAccountForm, NewAccountForm, PasswordForm
from careweb.accounts.models import Link, Member, User
from careweb.errors import Refusal
from careweb.pages import posted


def link_view(purpose: Link.Purpose) -> Callable[[View], View]:
    def decorate(view: View) -> View:
        @login_not_required
        @wraps(view)
        def guarded(request: HttpRequest, token: str) -> HttpResponse:
            if not (link := links.find(purpose, token)):
                return render(request, "accounts/dead_link.html", {"purpose": purpose}, status=410)
            try:
                return view(request, link)  # type: ignore[return-value]
            except Refusal as refusal:
                return render(request, "refused.html", {"refusal": refusal}, status=409)

        return guarded

    return decorate


@link_view(Link.Purpose.FIRST_ACCOUNT)
def first_account(request: HttpRequest, link: Link) -> HttpResponse:
    form = FirstAccountForm(posted(request))
    if form.is_valid():
        member = links.create_first_account(link=link, **form.cleaned_data)
        return perform_login(request, member.user, redirect_url=member.hospital.get_absolute_url())
    return render(request, "accounts/first_account.html", {"form": form})


@link_view(Link.Purpose.INVITATION)
def invitation(request: HttpRequest, link: Link) -> HttpResponse:
    user = User.objects.filter(email=link.email).first()
    if user and (request.user.is_authenticated or not links.may_rejoin(link, user)):
        return _join_with_account(request, link, user)
    form = PasswordForm(posted(request)) if user else NewAccountForm(posted(request))
    if form.is_valid():
        if user:
            member = links.rejoin(link=link, **form.cleaned_data)
        else:
            member = links.accept_invitation(link=link, user=None, **form.cleaned_data)
        _welcome(request, member)
        return perform_login(request, member.user, redirect_url=member.hospital.get_absolute_url())
    context = {"link": link, "form": form, "has_account": bool(user)}
    return render(request, "accounts/invitation.html", context)


def _join_with_account(request: HttpRequest, link: Link, user: User) -> HttpResponse:
    """Accept an invitation once its user has signed in.

    The inviter has seen the link too, so it must not open an account that another hospital has or had.
    """
    if request.user.is_authenticated and request.user != user:
        raise Refusal(f"This invitation is for {link.email}. Sign out, then open the link again.")
    if request.method != "POST":
        context = {"link": link, "has_account": True, "has_hospital": user.memberships.exists()}
        return render(request, "accounts/invitation.html", context)
    if not request.user.is_authenticated:
        return redirect_to_login(request.path)
    member = links.accept_invitation(link=link, user=user)
    _welcome(request, member)
    return redirect(member.hospital)


def _welcome(request: HttpRequest, member: Member) -> None:
    messages.success(request, f"You have joined {member.hospital}.")


@link_view(Link.Purpose.PASSWORD_RESET)
def password_reset(request: HttpRequest, link: Link) -> HttpResponse:
    form = PasswordForm(posted(request))
    if form.is_valid():
        user = links.reset_password(link=link, **form.cleaned_data)
        messages.success(request, "Your new password is set.")
        return perform_login(request, user)
    return render(request, "accounts/password_reset.html", {"link": link, "form": form})

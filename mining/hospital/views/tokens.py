"""The pages that make and revoke API tokens."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect
from django.utils import timezone
from django.views.decorators.http import require_POST

from careweb.accounts import flash
from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission, Role
from careweb.pages import posted
from mining.models.tokens import Token
from mining.web.services import tokens


class TokenForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="What will use it, such as “Analysis notebook”.")
    role = forms.ChoiceField(help_text="It can see and do what this role can, and no more.")
    days = forms.IntegerField(label="Valid for (days)", min_value=1, max_value=tokens.MAX_DAYS, initial=90)

    def __init__(self, data: QueryDict | None, member: Member) -> None:
        super().__init__(data, initial={"role": Role.RESEARCHER})
        self.fields["role"].choices = [it for it in Role.choices if it[0] in member.roles]  # type: ignore[attr-defined]


@member_view(Permission.SEE_RESULTS)
def token_list(request: HttpRequest, member: Member) -> HttpResponse:
    form = TokenForm(posted(request), member)
    if form.is_valid():
        secret = tokens.create_token(actor=member, **form.cleaned_data)
        advice = "Copy the token now, and keep it as you would a password. It is not shown again."
        return flash.redirect_with_secret(request, request.path, value=secret, advice=advice)
    context = {"form": form, "tokens": tokens.tokens_of(member), "now": timezone.now()}
    return flash.render_with_secret(request, "hospital/tokens.html", context)


@member_view(Permission.SEE_RESULTS)
@require_POST
def revoke(request: HttpRequest, member: Member, token: int) -> HttpResponse:
    found = get_object_or_404(Token, pk=token, member__hospital=member.hospital)
    tokens.revoke_token(actor=member, token=found)
    messages.success(request, f"The token “{found}” no longer works.")
    return redirect("tokens", member.hospital_id)

"""Making and showing recovery codes.

allauth shows them to one request, whose page a double click or a reload throws away. Here the session that
made them sees them until it says that they are kept, for a few minutes at most.
"""

import time

from allauth.mfa.models import Authenticator
from allauth.mfa.recovery_codes.views import GenerateRecoveryCodesView
from allauth.mfa.totp.views import ActivateTOTPView
from django.forms import Form
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.generic import FormView

from careweb.accounts.access import signed_in_user
from careweb.accounts.flash import MAX_SECRET_SECONDS

NEW_CODES = "new_recovery_codes"


class NewCodesMixin(FormView):
    def form_valid(self, form: Form) -> HttpResponse:
        response = super().form_valid(form)
        self.request.session[NEW_CODES] = [_codes_of(self.request).pk, time.time() + MAX_SECRET_SECONDS]
        return response


class ActivateView(NewCodesMixin, ActivateTOTPView):
    pass


class RenewCodesView(NewCodesMixin, GenerateRecoveryCodesView):
    pass


def show(request: HttpRequest) -> HttpResponse:
    codes = _codes_of(request)
    if request.method == "POST":
        request.session.pop(NEW_CODES, None)
        return redirect("start")
    made_here, until = request.session.get(NEW_CODES, [None, 0])
    unused = codes.wrap().get_unused_codes()
    are_new = made_here == codes.pk and time.time() < until
    context = {"unused_codes": unused if are_new else [], "unused_count": len(unused)}
    return render(request, "mfa/recovery_codes/index.html", context)


def _codes_of(request: HttpRequest) -> Authenticator:
    return get_object_or_404(
        Authenticator, user=signed_in_user(request), type=Authenticator.Type.RECOVERY_CODES
    )

"""The sign-in views that allauth does not provide."""

from allauth.account.utils import get_next_redirect_url
from allauth.mfa.base.views import IndexView
from allauth.socialaccount.adapter import get_adapter
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView
from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse

from careweb.accounts import sessions
from careweb.accounts.access import signed_in_user
from careweb.accounts.single_sign_on import CallbackAdapter, failure


@login_not_required
def single_sign_on(request: HttpRequest) -> HttpResponse:
    provider = get_adapter().get_provider(request, _issuer())
    provider.oauth2_adapter_class = CallbackAdapter
    try:
        return provider.redirect(request, "login", get_next_redirect_url(request))
    except OSError:
        return failure(request, "The provider does not answer. Try again, or tell whoever runs the server.")


@login_not_required
def single_sign_on_answer(request: HttpRequest) -> HttpResponse:
    return OAuth2CallbackView.adapter_view(CallbackAdapter(request, _issuer()))(request)


def two_factor(request: HttpRequest) -> HttpResponse:
    strict = signed_in_user(request).memberships.filter(hospital__requires_two_factor=True)
    return IndexView.as_view(extra_context={"required_by": strict.values_list("hospital__name", flat=True)})(
        request
    )


@login_not_required
def session(request: HttpRequest) -> HttpResponse:
    """Return the seconds left in the session. A POST also counts as use, and so extends it."""
    return JsonResponse(
        {"seconds_left": sessions.seconds_left(request) if request.user.is_authenticated else 0}
    )


def _issuer() -> str:
    if not settings.OIDC_ISSUER:
        raise Http404
    return settings.OIDC_ISSUER

from django.urls import URLPattern, URLResolver, include, path

from careweb.accounts import urls as accounts
from careweb.audit import views as audit
from careweb.health import healthz

in_hospital: list[URLPattern | URLResolver] = [
    path("", include("mining.urls")),
    path("people/", include(accounts.in_hospital)),
    path("audit/", audit.trail, name="audit"),
]

urlpatterns = [
    path("healthz", healthz, name="healthz"),
    path("", include(accounts.site_wide)),
    path("h/<int:hospital>/", include(in_hospital)),
]

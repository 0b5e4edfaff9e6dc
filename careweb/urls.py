from django.urls import URLPattern, URLResolver, include, path

from careweb.accounts import urls as accounts
from careweb.audit import views as audit
from careweb.health import healthz
from careweb.operations.views import operations
from mining import urls as mining

in_hospital: list[URLPattern | URLResolver] = [
    *mining.pages,
    path("people/", include(accounts.in_hospital)),
    path("operations/", operations, name="operations"),
    path("audit/", audit.trail, name="audit"),
    path("audit/export/", audit.export, name="audit_export"),
    path("audit/patients/<slug:pseudonym>/", audit.patient, name="patient_trail"),
]

urlpatterns = [
    path("healthz", healthz, name="healthz"),
    path("", include(accounts.site_wide)),
    path("api/", include((mining.api, "api"))),
    path("h/<int:hospital>/", include(in_hospital)),
]

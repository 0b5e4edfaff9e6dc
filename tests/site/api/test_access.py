"""Every operation of the API, by every role, from inside and outside the hospital."""

import pkgutil
from importlib import import_module

import pytest

from careweb.audit.models import Entry
from mining.api import urls
from tests.site.api import routes
from tests.site.api.client import Api
from tests.site.routes import EVERY_ROLE
from tests.site.test_access import A_DATE, all_text, undone
from tests.site.ward import IDENTIFIER, PRIVATE, Ward

AREAS = [module.name for module in pkgutil.iter_modules(routes.__path__)]
WITHOUT_DATA = ["get schema", "get docs"]


def expectations(area, ward):
    return import_module(f"tests.site.api.routes.{area}").expectations(ward)


def test_every_operation_has_an_expectation(ward):
    operations = [
        f"{method} {pattern.name}"
        for pattern in urls.urlpatterns
        for method in ("get", "post", "put", "patch", "delete")
        if hasattr(pattern.callback.view_class, method)
    ]
    declared = [*WITHOUT_DATA, *(name for area in AREAS for name in expectations(area, ward))]
    assert sorted(operations) == sorted(declared)


@pytest.mark.parametrize("area", AREAS)
def test_operations(area, ward, subtests):
    other = Ward("Other hospital")
    callers = {role: (Api(getattr(ward, role)), Api(getattr(other, role))) for role in EVERY_ROLE}
    for name, call in expectations(area, ward).items():

        def answer(api, name=name, call=call):
            with undone():
                last = Entry.objects.latest("pk").pk
                response = api.send(*name.split(), *call.arguments, body=call.body)
                return response, all_text(response), list(Entry.objects.filter(pk__gt=last))

        with subtests.test(name):
            assert answer(Api())[0].status_code == 401
            for role, (insider, outsider) in callers.items():
                response, text, entries = answer(insider)
                if role not in call.roles:
                    assert (response.status_code, [entry.kind for entry in entries]) == (403, ["refusal"])
                    continue
                assert response.status_code < 300, text
                assert "no-store" in response["Cache-Control"]
                assert any(entry.patients for entry in entries) or not call.shows_patients
                if role == "researcher":
                    assert not (IDENTIFIER in text or PRIVATE in text or A_DATE.search(text))
                foreign, text, _ = answer(outsider)
                if call.arguments or call.foreign_body:
                    assert foreign.status_code == 404
                assert not (IDENTIFIER in text or "test-hospital" in text or ward.log.name in text)

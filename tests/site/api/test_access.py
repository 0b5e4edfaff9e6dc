"""Every operation of the API, by every role, from inside and outside the hospital."""

import pytest

from careweb.audit.models import Entry
from mining import urls
from mining.models.tokens import Token
from tests.site.api import routes
from tests.site.api.client import Api
from tests.site.api.routes import AREAS, expectations
from tests.site.database import rows, undone, written_since
from tests.site.leaks import A_DATE, all_text
from tests.site.routes import EVERY_ROLE
from tests.site.ward import IDENTIFIER, PRIVATE, Ward

pytestmark = pytest.mark.usefixtures("compact_tables")
WITHOUT_DATA = ["get schema", "get docs"]


@pytest.fixture(scope="module")
def names_by_area():
    """Of the areas that have been tested, which the test of completeness then need not set up again."""
    return {}


@pytest.mark.parametrize("area", AREAS)
def test_operations(area, ward, subtests, names_by_area):
    other = Ward("Other hospital")
    callers = {role: (Api(getattr(ward, role)), Api(getattr(other, role))) for role in EVERY_ROLE}
    calls = expectations(area, ward)
    names_by_area[area] = list(calls)
    for name, call in calls.items():
        method = name.split()[0]

        def answer(api, member=None, name=name, call=call):
            with undone():
                if member and member.roles[0] in call.roles:
                    call.prepare(member)
                last, before = Entry.objects.latest("pk").pk, member and rows()
                response = api.send(*name.split(), *call.arguments, body=call.body)
                text, entries = all_text(response), list(Entry.objects.filter(pk__gt=last))
                # Any call may note that its token was used.
                written = member and written_since(before) - {Token._meta.db_table}
                return response, text, entries, written

        with subtests.test(name):
            assert answer(Api())[0].status_code == 401
            for role, (insider, outsider) in callers.items():
                response, text, entries, written = answer(insider, getattr(ward, role))
                if role not in call.roles:
                    assert (response.status_code, [entry.kind for entry in entries]) == (403, ["refusal"])
                    continue
                assert response.status_code == (call.status or routes.USUAL_STATUS[method]), text
                assert bool(written) == (call.writes and method != "get")
                assert "no-store" in response["Cache-Control"]
                assert any(entry.patients for entry in entries) or not call.shows_patients
                if role == "researcher":
                    assert not (IDENTIFIER in text or PRIVATE in text or A_DATE.search(text))
                foreign, text, *_ = answer(outsider)
                if call.arguments or call.foreign_body:
                    assert foreign.status_code == 404
                assert not (IDENTIFIER in text or "test-hospital" in text or ward.log.name in text)


def test_every_operation_has_an_expectation(ward, names_by_area):
    operations = [
        f"{method} {pattern.name}"
        for pattern in urls.api
        for method in ("get", "post", "put", "patch", "delete")
        if hasattr(pattern.callback.view_class, method)
    ]
    declared = [name for area in AREAS for name in names_by_area.get(area) or expectations(area, ward)]
    assert sorted(operations) == sorted(WITHOUT_DATA + declared)

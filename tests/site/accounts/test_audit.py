import csv
import io
from datetime import UTC, datetime
from unittest.mock import patch

import pytest
from django.db import IntegrityError, connection, transaction

from careweb.accounts.models import User
from careweb.audit import trail, views
from careweb.audit.models import Entry
from tests.site.api.client import Api
from tests.site.ward import Ward, client_of


@pytest.mark.parametrize(
    "statement", ["UPDATE audit_entry SET what = ''", "DELETE FROM audit_entry", "TRUNCATE audit_entry"]
)
def test_the_database_refuses_to_change_the_trail(ward, statement):
    trail.changed(ward.admin, "Something")
    connection.check_constraints()
    with pytest.raises(IntegrityError, match="append-only"), transaction.atomic():
        connection.cursor().execute(statement)
        connection.check_constraints()  # As a commit does.


def test_entries_go_with_their_hospital(ward):
    other = Ward("Other")
    for member in (ward.admin, other.admin):
        trail.changed(member, "Something")
    other.hospital.delete()
    connection.check_constraints()
    assert Entry.objects.get().hospital == ward.hospital


def test_a_period_is_in_the_hospitals_days_and_the_export_matches(ward, monkeypatch):
    monkeypatch.setattr(views, "EXPORT_BATCH", 1)
    for day, hour in [(1, 22), (1, 23), (2, 22), (2, 23)]:  # Amsterdam is an hour ahead.
        with patch("django.utils.timezone.now", return_value=datetime(2020, 1, day, hour, 30, tzinfo=UTC)):
            trail.changed(ward.admin, f"={day}+{hour}", patients=["B", "A"])
    admin, period = client_of(ward.admin), {"since": "2020-01-02", "until": "2020-01-02"}
    assert [entry.what for entry in admin.post(ward.url("audit"), period).context["page"]] == [
        "=2+22",
        "=1+23",
    ]
    text = admin.post(ward.url("audit_export"), period).getvalue().decode("utf-8-sig")
    assert [(row["at"], row["what"], row["patients"]) for row in csv.DictReader(io.StringIO(text))] == [
        ("2020-01-02T23:30:00+01:00", "'=2+22", "A B"),
        ("2020-01-02T00:30:00+01:00", "'=1+23", "A B"),
    ]
    assert Entry.objects.latest("pk").kind == "export"


def test_who_has_seen_this_patient(ward):
    seen, other = ward.log.cases.all()[:2]
    for member, case in [(ward.physician, seen), (ward.physician, seen), (ward.researcher, other)]:
        client_of(member).get(ward.url("case:page", ward.log.pk, case.pseudonym))
    people = client_of(ward.admin).get(ward.url("patient_trail", seen.pseudonym)).context["people"]
    assert [(person["actor"], person["read"]) for person in people] == [(ward.physician.user.email, 2)]


def found(ward, **filters):
    page = client_of(ward.admin).post(ward.url("audit"), {"kind": "change", **filters})
    return sorted(entry.what for entry in page.context["page"]), "other capitals" in page.text


def test_a_patient_is_found_whatever_the_capitals_and_the_exact_one_first(ward):
    long = "Hospital-of-the-North/mRn-1"
    for identifier in ("NA", "na", "McDö-12", long):  # The first three are in no dataset, as when erased.
        trail.changed(ward.admin, identifier, patients=[ward.hospital.pseudonym(identifier)])
    for identifier in (long, "nA"):
        ward.log.cases.create(identifier=identifier, pseudonym=ward.hospital.pseudonym(identifier))
    assert found(ward, patient="na") == (["na"], False)
    assert found(ward, patient="nA") == ([], False)  # Another patient, whom nobody has seen.
    assert found(ward, patient="Na") == (["NA", "na"], True)
    assert found(ward, patient="MCDÖ-12") == (["McDö-12"], True)
    assert found(ward, patient=long.lower()) == ([long], True)
    pseudonym = ward.hospital.pseudonym("NA").lower()
    assert found(ward, patient=pseudonym) == (["NA"], False)
    assert Api(ward.admin)("get", "audit", pseudonym=pseudonym)["count"] == 1
    assert client_of(ward.admin).get(ward.url("patient_trail", pseudonym)).context["people"]


def test_a_person_is_found_by_name_or_address_whatever_the_capitals(ward):
    User.objects.filter(pk=ward.physician.user_id).update(name="Test Médecin")
    for member in (ward.physician, ward.researcher):
        trail.changed(member, str(member.pk))
    for typed in ("MÉDECIN", ward.physician.user.email.upper()):
        assert found(ward, text=typed) == ([str(ward.physician.pk)], False)

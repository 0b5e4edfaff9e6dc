"""What every form made from parameters does: shares in percent, and fields that do not apply."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from lxml import html

from mining.engines.anomaly.parameters import AnomalyParameters
from mining.models.studies import Run
from mining.patterns.kinds import ON_LOGS
from mining.studies.services.kinds import STUDY_KINDS
from mining.web.forms import PercentField
from tests.site.claims import add_claims
from tests.site.ward import as_shown, client_of


def send(ward, kind, dataset, **entered):
    client, address = client_of(ward.researcher), ward.url(f"{kind}:new", dataset.pk)
    return client.post(address, as_shown(client.get(address).context["form"]) | entered)


@given(st.floats(0, 1, exclude_min=True, exclude_max=True))
@example(0.07)
@example(0.1 + 0.2)
def test_a_share_returns_exactly_from_its_percentage(share):
    field = PercentField(AnomalyParameters.model_fields["share"])
    shown = field.prepare_value(share)
    assert field.clean(shown) == share
    assert not field.has_changed(share, shown)


def test_a_share_is_typed_in_percent_and_stored_as_a_fraction(ward):
    client = client_of(ward.researcher)
    page = client.get(ward.url("anomaly:new", ward.log.pk))
    assert html.fromstring(page.text).get_element_by_id("id_share").value is None
    assert "Share of cases to flag (%)" in page.text and "0.05" not in page.text

    send(ward, "anomaly", ward.log, share="7")
    run = Run.objects.get()
    assert run.parameters["share"] == 0.07
    again = client.get(ward.url("anomaly:again", run.pk))
    assert html.fromstring(again.text).get_element_by_id("id_share").value == "7"


@pytest.mark.parametrize("typed", ["0", "100", "-5", "1e9999999"])
def test_the_limits_of_a_share_are_given_in_percent(ward, typed):
    form = send(ward, "anomaly", ward.log, share=typed).context["form"]
    assert form.errors == {"share": ["Enter more than 0% and less than 100%."]}


def test_the_api_is_told_that_a_share_is_a_fraction():
    share = STUDY_KINDS["anomaly"].parameters.model_json_schema()["properties"]["share"]
    assert share["default"] is None and "0.05 is 5%" in share["description"]


@pytest.mark.parametrize("left", ["0", "junk", "7"])
def test_a_field_that_does_not_apply_is_neither_checked_nor_used(ward, left):
    hidden = dict.fromkeys(("rare_from", "growth", "permutations"), left)
    for kind, dataset, entered, unused in (
        ("anomaly", ward.log, {"method": "context"}, {"theta": left}),
        ("patterns", add_claims(ward), {"task": "frequent", "outcome": ["G40"]}, hidden),
        (ON_LOGS.name, ward.log, {}, hidden | dict.fromkeys(("group", "outcome_activity"), left)),
    ):
        assert send(ward, kind, dataset, **entered).status_code == 302
        assert send(ward, kind, dataset, **entered, **unused).status_code == 302
        first, second = Run.objects.order_by("-pk")[:2]
        assert first.parameters == second.parameters


def test_an_error_in_a_field_that_applies_is_not_folded_away(ward):
    for kind, entered, name in (
        ("anomaly", {"method": "paper"}, "theta"),
        (ON_LOGS.name, {"task": "rare"}, "rare_from"),
        (ON_LOGS.name, {}, "max_length"),
        (ON_LOGS.name, {}, "time_limit"),
    ):
        page = html.fromstring(send(ward, kind, ward.log, **entered, **{name: "-1"}).text)
        error = page.get_element_by_id(f"id_{name}_error")
        assert all("open" in folded.attrib for folded in error.iterancestors("details"))

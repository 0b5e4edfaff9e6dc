"""What becomes of text that is left in a code picker's box."""

import pytest

from mining.engines.patterns.catalogue import Catalogue
from mining.models.studies import Run
from tests.site.claims import add_claims
from tests.site.ward import MARKUP, as_shown, client_of


@pytest.mark.parametrize(
    ("typed", "codes"),
    [
        (f"epilepsy, type not stated {MARKUP}", ["G409"]),
        ("g40.9; Z99,", ["G409", "Z99"]),
        ("Epilepsy, of no known kind", None),
        ("G40, epilepsy", None),
    ],
)
def test_it_is_codes_or_a_whole_name_or_is_refused(ward, typed, codes):
    client, address = client_of(ward.researcher), ward.url("patterns:new", add_claims(ward).pk)
    page = client.post(address, as_shown(client.get(address).context["form"]) | {"outcome_typed": typed})
    if codes:
        assert Run.objects.get().parameters["outcome"] == codes
    else:
        assert f"“{typed}” is not a code" in page.text and f'value="{typed}"' in page.text
        assert not Run.objects.exists()


def test_a_whole_name_comes_before_commoner_codes_that_hold_its_words():
    labels = {"A1": "Epilepsy, unspecified, intractable", "A2": "Epilepsy, unspecified"}
    catalogue = Catalogue([frozenset([code]) for code in labels], [100, 1], labels)
    assert [entry.code for entry in catalogue.search("epilepsy unspecified")] == ["A2", "A1"]
    assert [entry.code for entry in catalogue.search("unspecified")] == ["A1", "A2"]

import pytest

from mining.engines.logs.recipes.proposing.names import heading_name


@pytest.mark.parametrize(
    ("heading", "name"),
    [
        ("Time of arrival", "Arrival"),
        ("X-ray time", "X-ray"),
        ("Date/time first mobilised", "First mobilised"),
        ("CT date and time", "CT"),
        ("Seen by doctor", "Seen by doctor"),
        ("Time to theatre", "Time to theatre"),
        ("Heure d'arrivée", "Arrivée"),
        ("ArrivalTime", "Arrival"),
        ("triage_time", "Triage"),
        ("Time zero", "Time zero"),
        ("Time in", "Time in"),
        ("Time 2", "Time 2"),
    ],
)
def test_a_heading_loses_the_words_that_only_say_when(heading, name):
    assert heading_name(heading) == name

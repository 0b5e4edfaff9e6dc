import gzip
import random

import polars as pl
import pytest

from careweb.errors import Refusal
from mining.engines.logs import limits
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.logs.readers.refusals import BadRows
from mining.engines.logs.writing import escape_formulas, log_table, xes_pieces
from mining.engines.time_units import HOUR


def name(text):
    return f'<string key="concept:name" value="{text}"/>'


def event(activity, extra=""):
    return f'<event>{name(activity)}<date key="time:timestamp" value="2023-05-01T10:00+02"/>{extra}</event>'


def xes(*traces, before=""):
    return (
        f'<?xml version="1.0"?>\n<log>{before}{"".join(f"<trace>{trace}</trace>" for trace in traces)}</log>'
    )


def test_nested_attributes_and_globals_are_not_the_events_own(events):
    nested = (
        f'<list key="l"><values>{name("inner")}</values></list><int key="n" value="1">{name("meta")}</int>'
    )
    text = xes(name("1") + event("A &amp; B", nested), before=f'<global scope="event">{name("x")}</global>')
    assert events(text) == events(gzip.compress(text.encode())) == ["1|A & B|2023-05-01T08:00:00Z"]


def test_each_trace_is_a_case_with_its_attributes(read):
    reading = read(
        xes(event("A") + name("1") + '<int key="age" value="61"/>', name("1") + event("B"), "", event("C"))
    )
    assert reading.log.case_ids == ["1", "1 (2)", "trace 4"]
    assert reading.log.case_attributes["age"][0] == "61"
    assert len(reading.notes) == 2


def test_traces_longer_than_a_chunk_lose_nothing(read):
    sizes = [1500, 1, 700, 3]
    traces = [
        name(case) + "".join(event(f"{case}-{n}") for n in range(size)) for case, size in enumerate(sizes)
    ]
    log = read(xes(*traces)).log
    for case, size in enumerate(sizes):
        assert sorted(event.activity for event in log.events(case)) == sorted(
            f"{case}-{n}" for n in range(size)
        )


def test_attributes_that_lack_a_key_or_a_value_shift_no_others(events):
    text = xes(name("1") + event("A", '<list key="l"/>') + event("B", '<int value="1"/>') + event("C"))
    assert [line.split("|")[1] for line in events(text)] == ["A", "B", "C"]


def test_a_bad_event_is_named_by_its_place(read):
    with pytest.raises(BadRows, match=r"Event 2 .* no time"):
        read(xes(name("1") + event("A") + f"<event>{name('B')}</event>"))


def test_a_file_cut_anywhere_is_refused(read):
    text = xes(name("1") + event("A"), name("2") + event("B"))
    for length in range(25, len(text), 7):
        with pytest.raises(Refusal, match="incomplete"):
            read(text[:length])


REFUSED = {
    "entities": '<!DOCTYPE log [<!ENTITY a "text">]><log>&a;</log>',
    "levels of XML": xes(event("A", "<list>" * 300 + "</list>" * 300)),
    "not XES": "<html><body>Sign in</body></html>",
    "Line 2 is not well-formed": xes(event("A & B; C")),
    "no events": xes(name("1")),
    "with no XES event": xes(event("A"), before="<x/>" * 100_000),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_xml_that_is_no_log_is_refused(read, monkeypatch, cause):
    monkeypatch.setattr(limits, "XML_BYTES_PER_EVENT", 200_000)
    with pytest.raises(Refusal, match=cause):
        read(REFUSED[cause])


@pytest.mark.parametrize("form", ["csv", "xes"])
def test_a_written_log_reads_back_the_same(read, form):
    draw = random.Random(0)
    words = ["a", 'say "b", <c> & d', "two\nlines", "=é", "007"]

    def any_event():
        start = draw.randrange(-5, 5) * HOUR + draw.choice([0, 1000, 1])
        end = draw.choice([None, start, start + draw.randrange(9) * HOUR])
        return Event(draw.choice(words), start, end, draw.choice(["", *words]), draw.choice(["", *words]))

    log = EventLog.of({case: [any_event() for _ in range(40)] for case in words})
    back = read(b"".join(xes_pieces(log)) if form == "xes" else log_table(log, resource=True).write_csv()).log
    assert back.case_ids == words
    assert [back.events(case) for case in range(5)] == [log.events(case) for case in range(5)]


def test_inert_cells_run_no_formula_and_numbers_stay_numbers():
    table = escape_formulas(
        pl.DataFrame({"=a": ["=1+1", " @x", "-1+1", "\tx", "-2.5", "a=b", None], "n": [-1] * 7})
    )
    assert table.to_dict(as_series=False) == {
        "'=a": ["'=1+1", "' @x", "'-1+1", "'\tx", "-2.5", "a=b", None],
        "n": [-1] * 7,
    }

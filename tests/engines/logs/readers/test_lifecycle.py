import random

import pytest

from mining.engines.logs.readers.refusals import BadRows
from mining.engines.time_units import MINUTE


def log_of(*rows, columns="lifecycle"):
    return f"case,activity,time,{columns}\n" + "\n".join(rows)


def spans(reading):
    log = reading.log
    return [
        (name, event.activity, event.start // MINUTE, -1 if event.end is None else event.end // MINUTE)
        for case, name in enumerate(log.case_ids)
        for event in log.events(case)
    ]


@pytest.mark.parametrize("seed", range(10))
def test_pairs_are_those_of_a_queue(read, seed):
    draw = random.Random(seed)
    rows = [
        (draw.choice("123"), draw.choice("AB"), draw.randrange(25), draw.random() < 0.5) for _ in range(90)
    ]
    waiting, expected = {}, []
    for case, activity, time, completes in sorted(rows):
        queue = waiting.setdefault((case, activity), [])
        if not completes:
            queue.append(time)
        else:
            expected.append((case, activity, queue.pop(0), time) if queue else (case, activity, time, -1))
    expected += [(*key, time, -1) for key, queue in waiting.items() for time in queue]
    text = log_of(*(f"{c},{a},{t},{'COMPLETE' if completes else 'Start'}" for c, a, t, completes in rows))
    assert sorted(spans(read(text, time_unit="minutes"))) == sorted(expected)


def test_an_instance_outranks_the_order(read):
    rows = ["1,A,2,start,x", "1,A,3,start,y", "1,A,4,complete,y", "1,A,9,complete,x"]
    reading = read(log_of(*rows, columns="stage,activity instance"), time_unit="minutes")
    assert spans(reading) == [("1", "A", 2, 9), ("1", "A", 3, 4)]


def test_a_row_number_is_no_instance(read):
    text = log_of("1,A,2,start,1", "1,A,4,complete,2", columns="lifecycle,activity_id")
    assert spans(read(text, time_unit="minutes")) == [("1", "A", 2, 4)]


def test_an_instance_completed_before_its_start_is_bad(read):
    text = log_of("1,B,1,complete,y", "1,A,5,start,x", "1,A,4,complete,x", columns="lifecycle,instance")
    with pytest.raises(BadRows, match=r"Row 3.*before it starts"):
        read(text, time_unit="minutes")


def test_other_steps_are_handled_and_told(read):
    rows = ["0,A,1,schedule", "1,A,2,start", "1,A,3,suspend", "1,A,5,ate_abort", "1,B,6,ate_abort", "1,C,7,"]
    reading = read(log_of(*rows), time_unit="minutes")
    assert spans(reading) == [("1", "A", 2, 5), ("1", "C", 7, -1)]
    assert "2 rows marked “schedule”, “suspend”" in reading.notes[0]
    assert len(reading.notes) == 3


def test_an_unknown_step_is_bad(read):
    with pytest.raises(BadRows, match=r"Row 3.*strat"):
        read(log_of("1,A,2,complete", "1,A,3,strat"), time_unit="minutes")


def test_a_pair_keeps_the_result_and_resource_of_either_row(read):
    text = log_of("1,A,2,start,,Lab", "1,A,3,complete,7,", columns="lifecycle,result,resource")
    assert read(text, time_unit="minutes").log.events(0)[0][3:5] == ("7", "Lab")


def test_a_start_and_complete_pair_across_the_hour_that_clocks_repeat(events):
    rows = [
        "Scan,02:50,start",
        "Scan,02:10,complete",
        "Scan,05:00,start",
        "Scan,05:30,complete",
        "Lab,02:20,complete",
    ]
    text = "case,activity,time,lifecycle\n" + "".join(
        f"1,{row.replace(',', ',2024-10-27 ', 1)}\n" for row in rows
    )
    assert events(text, timezone="Europe/Paris") == [
        "1|Lab|2024-10-27T00:20:00Z",
        "1|Scan|2024-10-27T00:50:00Z|2024-10-27T01:10:00Z",
        "1|Scan|2024-10-27T04:00:00Z|2024-10-27T04:30:00Z",
    ]

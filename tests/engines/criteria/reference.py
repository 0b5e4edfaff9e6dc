"""Random logs and criteria, and a plain reading of each criterion that shares no code with the engine."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from mining.engines.logs.event_log import Event, EventLog, TextColumn
from mining.engines.time_units import DAY, HOUR, MINUTE

ZONE = "Europe/Amsterdam"
WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
# The eves of two changes of the clocks, and of a new year.
EVES = [
    int(datetime(*day, tzinfo=UTC).timestamp()) * 10**6
    for day in [(2024, 3, 30), (2024, 10, 26), (2023, 12, 31)]
]
# Each text, with numbers that it may stand for. Bounds are whole numbers from 0 to 6.
MEANINGS = {
    "": [],
    "high": [],
    "120/80": [],
    "4 Elm Street": [],
    "2": [2],
    "4.0": [4],
    "-1": [-1],
    "4,5 mg/L": [4.5],
    "5mg/l": [5],
    "<4": [0, 3.999],
    "<=4": [0, 4],
    ">4": [4.001, 1e9],
    "≥ 2 mg/L": [2, 1e9],
    "123456789": [123456789],
}


def random_log(draw, count=60):
    cases = {}
    for case in range(count):
        eve = draw.choice(EVES) + draw.randint(0, 60) * 30 * MINUTE
        starts = [
            eve + draw.randint(0, draw.choice([2, 12, 60])) * 30 * MINUTE for _ in range(draw.randint(1, 9))
        ]
        cases[f"{case:03}"] = [
            Event(
                draw.choice("ABCD"),
                start,
                draw.choice([None, None, start, start + HOUR]),
                draw.choice(list(MEANINGS)),
                draw.choice(["", "ward", "lab"]),
            )
            for start in starts
        ]
    log = EventLog.of(cases)
    return replace(
        log,
        case_attributes={"age": TextColumn.of(draw.choices(list(MEANINGS), k=count))},
        event_attributes={"dose": TextColumn.of(draw.choices(list(MEANINGS), k=log.event_count))},
    )


def random_criterion(draw, depth=0):
    def names():
        return draw.sample("ABCDZ", draw.choice([1, 1, 2, 3]))

    def bounds(low="minimum", high="maximum"):
        first, second = sorted(draw.sample(range(7), 2))
        return draw.choice([{low: first}, {high: second}, {low: first, high: second}])

    def values():
        return draw.choice(
            [{}, {"values": draw.sample(list(MEANINGS), 4)}, bounds(), bounds("above", "below")]
        )

    def hours():
        first, second = draw.sample(["00:00", "02:00", "02:30", "03:00", "06:00", "22:00"], 2)
        times, days = {"from_time": first, "to_time": second}, {"weekdays": draw.sample(WEEKDAYS, 3)}
        return draw.choice([times, days, times | days])

    def events():
        details = {
            "result": values(),
            "resources": ["ward", "nobody"],
            "attribute": {"name": draw.choice(["dose", "dose", "absent"]), **values()},
            "hours": hours(),
        }
        chosen = dict(draw.sample(list(details.items()), draw.choice([0, 0, 1, 1, 2])))
        return {"activities": [] if chosen and draw.random() < 0.2 else names(), **chosen}

    def between():
        limits = draw.choice([{}, bounds("over", "within"), bounds("over", "within")])
        return {
            "after": events(),
            "then": events(),
            "which": which,
            "never": draw.choice(["exclude", "include"] if limits else ["exclude", "only"]),
            **limits,
            **draw.choice([{}, {}, {"opens": -1}, {"opens": 0.5}, {"any_time_before": True}]),
        }

    which = draw.choice(["any", "first", "last"])
    makers = {
        "event": lambda: events() | {"which": which},
        "between": between,
        "count": lambda: draw.choice([events(), {}]) | bounds(),
        "starts_with": lambda: {"activities": names()},
        "ends_with": lambda: {"activities": names()},
        "attribute": lambda: {"name": draw.choice(["age", "age", "absent"]), **values()},
        "stay": lambda: {key: days / 8 for key, days in bounds().items()},
        "period": lambda: {
            draw.choice(["first_day", "last_day"]): draw.choice(["2024-01-01", "2024-03-31", "2024-10-27"])
        },
        "start_time": hours,
    }
    kind = draw.choice(
        [*makers, "event", "between", "between", "between", *["all", "any", "not"] * (depth < 2)]
    )
    if kind in makers:
        return {"kind": kind, **makers[kind]()}
    return {"kind": kind, "criteria": [random_criterion(draw, depth + 1) for _ in range(draw.randint(1, 3))]}


def events_of(log, case):
    doses = log.event_attributes["dose"]
    return [
        event._asdict() | {"end": event.end or event.start, "dose": doses[log.offsets[case] + place]}
        for place, event in enumerate(log.events(case))
    ]


def local(microseconds):
    return (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=microseconds)).astimezone(
        ZoneInfo(ZONE)
    )


def in_bounds(asked, number):
    return asked.get("minimum", number) <= number <= asked.get("maximum", number) and asked.get(
        "above", number - 1
    ) < number < asked.get("below", number + 1)


def has_value(asked, text):
    if asked.keys() & {"minimum", "maximum", "above", "below"}:
        return bool(MEANINGS[text]) and all(in_bounds(asked, number) for number in MEANINGS[text])
    return bool(text) and text in asked.get("values", [text])


def in_hours(asked, microseconds):
    moment = local(microseconds)
    clock, first, last = f"{moment:%H:%M}", asked.get("from_time", "00:00"), asked.get("to_time", "24:00")
    in_time = first <= clock < last if first < last else clock >= first or clock < last
    return in_time and WEEKDAYS[moment.weekday()] in asked.get("weekdays", WEEKDAYS)


def is_such(asked, event):
    return (
        event["activity"] in (asked.get("activities") or "ABCD")
        and ("result" not in asked or has_value(asked["result"], event["result"]))
        and ("resources" not in asked or event["resource"] in asked["resources"])
        and (
            "attribute" not in asked
            or has_value(asked["attribute"], event.get(asked["attribute"]["name"], ""))
        )
        and ("hours" not in asked or in_hours(asked["hours"], event["start"]))
    )


def hours_between(asked, events):
    """Return whether each event from which time runs meets the criterion, and its time or None."""
    origins = [it for it in events if is_such(asked["after"], it)]
    origins.sort(key=lambda it: (it["start"], it["end"], it["activity"]))
    found = []
    for origin in {"any": origins, "first": origins[:1], "last": origins[-1:]}[asked["which"]]:
        times = []
        for event in events:
            is_itself = (event["activity"], event["start"]) == (origin["activity"], origin["start"])
            if is_such(asked["then"], event) and not is_itself:
                is_early = event["start"] < origin["start"]
                time = (
                    event["start"] - origin["start"] if is_early else max(0, event["start"] - origin["end"])
                )
                if asked.get("any_time_before") or time / HOUR >= asked.get("opens", 0):
                    times.append(time / HOUR)
        if not times:
            found.append((asked["never"] != "exclude", None))
        else:
            in_time = asked.get("over", -1e9) < min(times) <= asked.get("within", 1e9)
            found.append((in_time and asked["never"] != "only", min(times)))
    return found


def holds(asked, events, age):
    first, last = events[0]["start"], events[-1]["start"]
    inner = [holds(it, events, age) for it in asked.get("criteria", ())]
    match asked["kind"]:
        case "event":
            own = [it for it in events if it["activity"] in (asked["activities"] or "ABCD")]
            if own and asked["which"] != "any":
                own = [
                    it for it in own if it["start"] == own[0 if asked["which"] == "first" else -1]["start"]
                ]
            return any(is_such(asked, it) for it in own)
        case "between":
            return any(is_met for is_met, _ in hours_between(asked, events))
        case "count":
            return in_bounds(asked, sum(is_such(asked, it) for it in events))
        case "starts_with" | "ends_with":
            instant = first if asked["kind"] == "starts_with" else last
            return any(it["start"] == instant and it["activity"] in asked["activities"] for it in events)
        case "attribute":
            return asked["name"] == "age" and has_value(asked, age)
        case "stay":
            return in_bounds(asked, (max(it["end"] for it in events) - first) / DAY)
        case "period":
            return asked.get("first_day", "0") <= str(local(first).date()) <= asked.get("last_day", "9")
        case "start_time":
            return in_hours(asked, first)
    return {"all": all(inner), "any": any(inner), "not": not any(inner)}[asked["kind"]]


def expected(asked, log):
    ages = log.case_attributes["age"]
    return [holds(asked, events_of(log, case), ages[case]) for case in range(log.case_count)]

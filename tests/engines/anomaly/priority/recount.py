"""Reads a reason as a physician would, and checks its words against the raw events, in plain Python."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo

from mining.engines.logs.event_log import Precision
from mining.engines.time_units import DAY, HOUR, MINUTE, SECOND

WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
UNITS = {"d": DAY, "h": HOUR, "min": MINUTE, "s": SECOND}
TIME = r"[\d,]+ (?:d|h|min|s)\b(?: \d+ (?:h|min)\b)?"
QUANTITIES = ("wait", "duration", "count", "amount")
NUMBER = r"-?\d+(?:\.\d+)?(?:e[-+]\d+)?"


class Patient:
    """A case's events by activity. A repeat within `merged_within`, with no new result, counts once."""

    def __init__(self, log, case, merged_within):
        self.attributes = {name: column[case] for name, column in log.case_attributes.items()}
        self.raw, self.zone, self.by_activity = log.events(case), ZoneInfo(log.timezone), {}
        for event in self.raw:
            own = self.by_activity.setdefault(event.activity, [])
            is_soon = own and event.start - own[-1].start <= merged_within.get(event.activity, -1)
            if not (is_soon and event.result in ("", own[-1].result)):
                own.append(event)

    def all(self, activity, by=None):
        return [it for it in self.by_activity.get(activity, []) if by is None or it.start <= by.start]

    def results(self, activity, by=None):
        return [it.result for it in self.all(activity, by) if it.result]

    def wall(self, time):
        return datetime.fromtimestamp(time // SECOND, self.zone)

    def between(self, earlier, later, in_days):
        return (
            (self.wall(later).date() - self.wall(earlier).date()).days * DAY if in_days else later - earlier
        )

    def following(self, activity, other, in_days):
        """Yield each event of `other`, with the first of `activity` from then on and before the next."""
        anchors = self.all(other)
        for anchor, next_anchor in zip(anchors, [*anchors[1:], None], strict=False):
            later = (
                it
                for it in self.all(activity)
                if self.between(anchor.start, it.start, in_days) >= 0
                and (next_anchor is None or self.between(it.start, next_anchor.start, in_days) > 0)
            )
            yield anchor, next_anchor if activity == other else next(later, None)

    def meets(self, condition, moment):
        """Tell whether the patient is as the condition says, at the event `moment`."""
        about, name, text = condition
        if about == "attribute":
            return _is_among(self.attributes.get(name, ""), text.removeprefix(f"{name}: "))
        if about == "calendar":
            return self._is_at(self.raw[0] if text.startswith("first event") else moment, text)
        if about == "step":
            words, by, _ = text.replace(name, "X", 1).partition(" by ")
            return len(self.all(name, moment if by else None)) in _counts(words)
        if text == f"no earlier {name} to compare with":
            text = f"change in {name}: unknown"
        which, when, words = re.fullmatch(
            rf"(.+?) {re.escape(name)}( by the time of .+?)?: (.*)", text
        ).groups()
        if which == "latest":
            assert (when or "").removeprefix(" by the time of ") == moment.activity * (
                moment.activity != name
            )
        results = self.results(name, None if which in ("first", "last") else moment)
        if which == "change in":
            old, new = map(_number, ["", "", *results][-2:])
            is_known = moment.result and old and new is not None
            return _is_among(f"{100 * (new - old) / old:.6f} %" if is_known else "", words)
        return _is_among((results or [""])[0 if which == "first" else -1], words)

    def _is_at(self, event, text):
        wall, has_time = self.wall(event.start), not event.precision & Precision.DATE_START
        if not has_time and "no time" in text:
            return True
        if hours := re.findall(r"from (\d\d):00 to before (\d\d):00", text):
            return has_time and any((wall.hour - int(a)) % 24 <= (int(b) - int(a) - 1) % 24 for a, b in hours)
        spans = ([WEEKDAYS.index(day) for day in re.findall(r"[A-Z]\w+day", it)] for it in text.split(" or "))
        return any(it and (wall.weekday() - it[0]) % 7 <= (it[-1] - it[0]) % 7 for it in spans)


def _counts(words):
    plain = {"had no X": [0], "had X": range(1, 9999), "had X once": [1], "had X at most once": [0, 1]}
    numbers = [int(it) for it in re.findall(r"\d+", words)]
    return plain.get(words) or range(numbers[0], 9999 if "at least" in words else numbers[-1] + 1)


def _number(text):
    found = re.fullmatch(rf"[<>]?({NUMBER}) ?\D*", text)
    return float(found[1]) + {"<": -1e-9, ">": 1e-9}.get(text[0], 0) if found else None


def _is_among(value, words):
    if words.startswith("not "):
        return value not in words.removeprefix("not ").split(" or ")
    return any(_is_within(value, span) for span in words.split(" or "))


def _is_within(value, span):
    if span in ("recorded", "unknown"):
        return (_number(value) is not None) == (span == "recorded")
    found = re.fullmatch(rf"(?:at least )?(?:({NUMBER})\D*?)?(?:(?: to )?below ({NUMBER})\D*)?", span)
    if not found or not re.search("below|at least", span):
        return value == span
    number = _number(value)
    return number is not None and float(found[1] or "-inf") <= number < float(found[2] or "inf")


def _time(words):
    return sum(int(it.replace(",", "")) * UNITS[unit] for it, unit in re.findall(r"([\d,]+) (\w+)", words))


def _quantity(words):
    return {"once": 1, "twice": 2}.get(words.strip()) or _number(words.strip())


def _rows(patient, reason, in_days):
    """Yield, for each time that the reason's question arises, the event at which it does and the answer."""
    own, other = patient.all(reason.activity), patient.all(reason.other)
    match reason.basis:
        case "occurs":
            yield None, bool(own)
        case "repeats" if own:
            yield own[0], len(own) > 1
        case "precedes" if own and other:
            yield other[0], patient.between(own[0].start, other[0].start, in_days) > 0
        case "follows":
            yield from ((a, bool(b)) for a, b in patient.following(reason.activity, reason.other, in_days))
        case "wait":
            for a, b in patient.following(reason.activity, reason.other, in_days):
                if b and (in_days or not (a.precision | b.precision) & Precision.DATE_START):
                    yield a, patient.between(a.start, b.start, in_days)
        case "duration":
            for it in own:
                if it.end is not None and bool(it.precision & Precision.DATE_START) == in_days:
                    yield it, patient.between(it.start, it.end, in_days)
        case "count" if own:
            yield own[0], len(own)
        case "amount":
            values = [(it, _number(it.result)) for it in own if _number(it.result) is not None]
            yield from (it for it in values if it[1] > 0 or "values above 0" not in reason.text)
        case "result":
            yield from ((it, f"“{it.result}”" in reason.text) for it in own if it.result)
        case "resource":
            yield from ((it, f" by {it.resource}. " in reason.text) for it in own if it.resource)


class Reader:
    """Checks reasons against a log. Of the model it takes only which repeats and dates there are."""

    def __init__(self, log, activities):
        merged_within = dict(zip(activities.names, activities.merged_within.tolist(), strict=True))
        self.dated = {name for name, it in zip(activities.names, activities.has_dates, strict=True) if it}
        self.patients = [Patient(log, case, merged_within) for case in range(log.case_count)]
        self._checked = set()

    def untruths(self, case, reason):
        """Yield what is wrong with a case's reason."""
        text, _, doubt = reason.text.partition(" The date may be mistyped: ")
        fact, usual = text.rsplit(". ", 1)
        own = [answer for _, answer in self._similar(self.patients[case], reason)]
        if not own:
            yield "the patient is not one of the similar patients"
        elif reason.basis in ("wait", "duration"):
            said = _time(re.search(rf"(?:^{re.escape(reason.activity)}(?: took)?) ({TIME})", fact)[1])
            rounding = HOUR if said >= DAY else MINUTE if said >= MINUTE else SECOND
            if not any(abs(it - said) <= rounding / 2 for it in own):
                yield f"the patient's times are {own}"
            if doubt:
                left = said - DAY * int(doubt.split()[0].replace("a", "1"))
                if not -2 * HOUR <= left <= reason.bound * SECOND + 2 * HOUR:
                    yield "another date would not make the time usual"
        elif reason.basis in QUANTITIES:
            said = _quantity(fact.removeprefix(reason.activity).removeprefix(" was").removeprefix(" only"))
            if said not in own:
                yield f"the patient's values are {own}"
        elif (reason.kind != "missing") not in own:
            yield "the opposite happened"
        elif reason.basis == "follows" and reason.kind == "missing" and " between " not in fact:
            anchors = [it for it in self.patients[case].raw if it.activity == reason.other]
            if (len(anchors) > 1) != ("the last " in fact.lower()):
                yield f"it does not say which of {len(anchors)} is meant"
        claim = reason.basis, reason.activity, reason.other, usual, reason.similar
        if claim not in self._checked:
            self._checked.add(claim)
            yield from self._miscounts(reason, usual)

    def _similar(self, patient, reason):
        for moment, answer in _rows(patient, reason, bool({reason.activity, reason.other} & self.dated)):
            if all(patient.meets(condition, moment) for condition in reason.similar):
                yield patient, answer

    def _miscounts(self, reason, usual):
        rows = [row for patient in self.patients for row in self._similar(patient, reason)]
        if reason.basis in QUANTITIES:
            side, words = re.search(r"at (most|least) (.*)\.$", usual).groups()
            limit = _time(words) if reason.basis in ("wait", "duration") else _quantity(words)
            count = sum(it <= limit if side == "most" else it >= limit for _, it in rows)
            tenths = round(10 * count / max(len(rows), 1))
            share = f"{tenths} in 10" if tenths < 10 else "all" if count == len(rows) else "nearly all"
            expected = [f"Of {len(rows):,} ", f", {share} "]
        else:
            count = sum(answer for _, answer in rows)
            expected = [f"{count:,} of {len(rows):,} "]
        if (count, len(rows)) != (reason.count, reason.total) or not all(it in usual for it in expected):
            yield f"the events give {count} of {len(rows)}, not {reason.count} of {reason.total}"
        if re.search(r"\d (similar )?patients", usual) and len({it for it, _ in rows}) != len(rows):
            yield "some patients are counted twice"

"""Generates the ASP that a query's settings stand for. The compiled route is tested against it."""

from collections.abc import Iterable
from fractions import Fraction

from mining.engines.patterns.asp_text import terms
from mining.engines.patterns.claims_parameters import ClaimsQuery
from mining.engines.patterns.log_parameters import LogQuery
from mining.engines.patterns.parameters import Query
from mining.engines.time_units import DAY, HOUR

SEQUENCES_HEADING = "% Sequences."
_GROUP_ITEMS = """\
form_status(D,1) :- generic(D).
form_status(D,0) :- brand(D).
form_status(D,unknown) :- drug(D), not generic(D), not brand(D).
form_group(D,Gr) :- grs(D,Gr).
form_group(D,unknown) :- drug(D), not grs(D,_).
form_item(D,deliv(A,Gr,G)) :- form_exposure(D), cip_atc(D,A), form_group(D,Gr), form_status(D,G)."""
_UNCLASSED_ITEMS = "form_item(D,drug(D)) :- form_exposure(D), not cip_atc(D,_)."
_INGREDIENT_ITEMS = """\
form_item(D,ingredient(I)) :- form_exposure(D), drug_ingredient(D,I).
form_item(D,atc(A)) :- form_exposure(D), not drug_ingredient(D,_), atc_at(D,5,A).
form_item(D,drug(D)) :- form_exposure(D), not drug_ingredient(D,_), not cip_atc(D,_)."""


def claims_sequences(query: ClaimsQuery) -> str:
    offset = query.control_offset if query.compares else None
    windows = _windows(
        "deliv(P,T,D,_), form_item(D,E)", query.window, offset, f"T+{query.lag}" if query.lag else "T"
    )
    if query.exposure == "supply":
        lasts = f"T+N+{query.grace_days}" if query.grace_days else "T+N"
        openings = {"seq": query.lag + query.window} | ({"neg_seq": query.reach} if query.compares else {})
        windows += [
            "% A supply that lasts into a window counts on its first day.",
            *(
                f"{head}(P,-{at},E) :- days_supply(P,T,D,N), form_item(D,E), T < -{at}, -{at} < {lasts}."
                for head, at in openings.items()
            ),
        ]
    return _lines(f"{SEQUENCES_HEADING} Day 0 is each patient's index date.", *_claims_items(query), *windows)


def _claims_items(query: ClaimsQuery) -> list[str]:
    def within(codes: Iterable[str]) -> str:
        return f"drug_class(D,({';'.join(map(terms.code, codes))}))"

    sets = [
        f"form_set(D,{terms.string(name)}) :- {within(codes)}." for name, codes in query.drug_sets.items()
    ]
    exposure = f"form_exposure(D) :- {within(query.atc) if query.atc else 'drug(D)'}"
    rules = (
        [*sets, "form_item(D,set(S)) :- form_set(D,S).", f"{exposure}, not form_set(D,_)."]
        if sets
        else [f"{exposure}."]
    )
    if query.item == "group":
        return [*rules, _GROUP_ITEMS, _UNCLASSED_ITEMS]
    if query.item == "product":
        return [*rules, "form_item(D,drug(D)) :- form_exposure(D)."]
    if query.item == "ingredient":
        return [*rules, _INGREDIENT_ITEMS]
    return [
        *rules,
        f"form_item(D,atc(A)) :- form_exposure(D), atc_at(D,{query.item[-1]},A).",
        _UNCLASSED_ITEMS,
    ]


def log_sequences(
    query: LogQuery, tick: int, window: int | None, *, has_calendar: bool, has_items: bool
) -> str:
    """`has_items` says whether results or delays are items too."""
    done = "form_event(P,T,E)" if has_items else "activity(P,T,E)"
    events = "form_event(P,T,E) :- activity(P,T,E).\nform_event(P,T,E) :- form_item(P,T,E)." * has_items
    if window:
        heading = "% Sequences. Time 0 is each case's first outcome."
        if not has_calendar:
            return _lines(heading, events, *_windows(done, window, window))
        return _lines(
            heading,
            events,
            "% N is the time from the outcome: in whole days if either has only a date.",
            "form_in_days(P,T) :- form_date(P,T).",
            "form_in_days(P,T) :- form_date(P,0), form_day(P,T,_).",
            f"form_since(P,T,D*{DAY // tick}) :- form_in_days(P,T), form_day(P,T,D).",
            "form_since(P,T,T) :- activity(P,T,_), not form_in_days(P,T).",
            *_windows(f"{done}, form_since(P,T,N)", window, window, "N"),
        )
    heading = "% Sequences. Time 0 is each case's first event."
    if query.task != "emerging":
        return _lines(heading, events, f"seq(P,T,E) :- {done}.")
    return _lines(
        heading, events, f"seq(P,T,E) :- {done}, in_group(P).", f"neg_seq(P,T,E) :- {done}, not in_group(P)."
    )


def ticks(hours: float, tick: int) -> int:
    return round(hours * HOUR) // tick


def items(required: Iterable[str], forbidden: Iterable[str]) -> str:
    return _lines(
        *(f":- #count {{ X : pat(X,E), item_is(E,{term}) }} = 0." for term in required),
        *(f":- pat(_,E), item_is(E,{term})." for term in forbidden),
    )


def limits(gap: int | None, span: int | None, day: int | None) -> str:
    """Return the limits on time. `day` is the length of a day, if some times are dates."""
    rules = []
    for limit, head, first in ((gap, "step(P,X,U,T)", "U"), (span, "span(P,S,T)", "S")):
        if limit is None:
            continue
        start, dates = f"no_{head} :- {head}", f"{{ form_date(P,{first}); form_date(P,T) }}"
        if day is None:
            rules.append(f"{start}, T - {first} > {limit}.")
        else:
            rules += [
                f"{start}, {dates} = 0, T - {first} > {limit}.",
                f"{start}, {dates} > 0, form_day(P,{first},C), form_day(P,T,D), D - C > {limit // day}.",
            ]
    return _lines(*rules)


def switches(query: ClaimsQuery) -> str:
    if not query.asks_for_switches:
        return ""
    before, after = {"any": ("G", "1-G"), "to-generic": ("0", "1"), "to-brand": ("1", "0")}[
        query.switch_direction
    ]
    scope = ", item_group(E,Gr), item_group(F,Gr)" if query.switch_scope == "group" else ""
    wrong = "= 0" if query.switches is None else f"!= {query.switches}"
    return _lines(
        f"form_switch(X) :- pat(X,E), pat(X+1,F), item_status(E,{before}), item_status(F,{after}){scope}.",
        f":- #count {{ X : form_switch(X) }} {wrong}.",
    )


def constants(query: Query) -> str:
    return _lines(
        *(f"#const {name} = {getattr(query, name)}." for name in ("min_support", "min_length", "max_length"))
    )


def task(query: Query, growth: Fraction) -> str:
    """Return the task's constraints. `growth` is the minimum ratio of case support to control support."""
    frequent = ":- #count { P : support(P) } < min_support."
    if query.task == "case-crossover":
        return _lines(frequent, ":- #count { P : support(P), not neg_support(P) } < min_support.")
    if query.task == "rare":
        return _lines(
            f":- #count {{ P : support(P) }} < {query.rare_from}.",
            ":- #count { P : support(P) } >= min_support.",
        )
    if query.task == "emerging":
        weights = f"{growth.denominator},P,case : support(P); -{growth.numerator},P,control : neg_support(P)"
        return _lines(frequent, f":- #sum {{ {weights} }} < 0.")
    return _lines(frequent, query.task != "frequent" and f"% A second step keeps the {query.task} patterns.")


def _windows(body: str, window: int, control_offset: int | None, time: str = "T") -> list[str]:
    rules = [f"seq(P,T,E) :- {body}, -{window} <= {time}, {time} < 0."]
    if control_offset is not None:
        bounds = f"-{window + control_offset} <= {time}, {time} < -{control_offset}"
        rules.append(f"neg_seq(P,T,E) :- {body}, {bounds}.")
    return rules


def _lines(*lines: str | bool) -> str:
    return "".join(f"{line}\n" for line in lines if line)

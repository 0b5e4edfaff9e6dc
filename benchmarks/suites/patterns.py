"""Pattern mining: the paper's query against clingo alone, and plain mining against prefixspan."""

import json
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.costs import Cost, command_cost, python_cost
from benchmarks.harness import PEER_SCRIPTS, Bench, cpu_seconds, peer, report
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.patterns.asp.examples import CLAIMS_EXAMPLES
from mining.engines.patterns.asp_text import terms
from mining.engines.patterns.claims import Claims
from mining.engines.patterns.claims_input import ClaimsInput
from mining.engines.patterns.claims_parameters import ClaimsQuery
from mining.engines.patterns.event_log_input import EventLogInput
from mining.engines.patterns.log_parameters import LogQuery
from mining.engines.patterns.mining_input import FactOptions
from mining.engines.patterns.study import find_patterns
from mining.engines.patterns.table import pattern_table
from mining.engines.synthetic.claims import SyntheticClaims, synthetic_claims
from mining.engines.time_units import HOUR

PATIENTS = 8379
QUERY = ClaimsQuery(outcome=("G40", "G41"), atc=("N03A",), switches=1)
_TWO_PACKS = "no_event(P,T,E) :- event(P,T,E), #count { D : deliv(P,T,D,Q), Q > 1 } = 0."


def run(bench: Bench) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _paper_query(bench, folder)
        _plain_mining(bench, folder)
        if not bench.quick:
            _ten_times(folder)


def _paper_query(bench: Bench, folder: Path) -> None:
    """Time the paper's query beside clingo alone.

    The targets are for the paper's scale. On the quick run's smaller input, start-up weighs more.
    """
    made = synthetic_claims(1500 if bench.quick else PATIENTS)
    claims = made.claims()
    _write(made, folder)
    (folder / "facts.lp").write_text(_raw_facts(claims))
    theirs = python_cost(PEER_SCRIPTS / "patterns_clingo.py", folder / "facts.lp")
    answer = json.loads(theirs.output)
    findings = find_patterns(ClaimsInput(claims, QUERY))
    ours = [[findings.sequences.items[item].term for item in row] for row in findings.patterns.rows()]
    if sorted(ours) != sorted(answer["patterns"]):
        raise RuntimeError("clingo alone found other patterns.")

    def target(figure: float) -> float | None:
        return None if bench.quick else figure

    print(f"{len(claims.patients):,} patients, {len(claims.deliveries):,} deliveries, {len(ours)} patterns")
    loaded, whole = _query_seconds(claims, QUERY, 3), min(_command(folder) for _ in range(3))
    report("data loaded, clingo alone", answer["query_seconds"], "s")
    report("data loaded, Careweb with statistics", loaded, "s")
    report("data loaded, speed-up", answer["query_seconds"] / loaded, "×", at_least=target(50))
    report("files to answer, clingo alone (from ready facts)", theirs.seconds, "s")
    report("files to answer, Careweb with statistics (from CSV)", whole.seconds, "s")
    report("files to answer, speed-up", theirs.seconds / whole.seconds, "×", at_least=target(20))
    report("peak memory, clingo alone", theirs.megabytes, "MB")
    report("peak memory, Careweb", whole.megabytes, "MB")
    report("peak memory, share of clingo's", whole.megabytes / theirs.megabytes, at_most=target(0.5))
    changes: dict[str, dict[str, object]] = {
        "a gap of at most 35 days": {"max_gap": 35},
        "a rule on the pattern's shape": {"rules": CLAIMS_EXAMPLES[0].rules},
        "the paper's query as the user's own rules": {"rules": CLAIMS_EXAMPLES[-1].rules, "switches": None},
        "a rule on quantities (candidates route)": {"rules": _TWO_PACKS},
        "a gap on switches alone (candidates route)": {"rules": CLAIMS_EXAMPLES[4].rules},
        "the full route": {"route": "full"},
    }
    for what, change in changes.items():
        report(f"data loaded, with {what}", _query_seconds(claims, QUERY.model_copy(update=change)), "s")


def _ten_times(folder: Path) -> None:
    made = synthetic_claims(10 * PATIENTS)
    _write(made, folder)
    seconds = _query_seconds(made.claims(), QUERY)
    del made
    whole = _command(folder)
    report("ten times the scale, data loaded", seconds, "s")
    report("ten times the scale, files to answer", whole.seconds, "s")
    report("ten times the scale, peak memory", whole.megabytes, "MB", at_most=2000)


def _plain_mining(bench: Bench, folder: Path) -> None:
    count = 2000 if bench.quick else PATIENTS
    generator = np.random.default_rng(0)
    popularity = 1 / np.arange(1, 301)
    sequences = [
        generator.choice(len(popularity), length, p=popularity / popularity.sum()).tolist()
        for length in 1 + generator.poisson(33, count)
    ]
    log = EventLog.of(
        {
            str(case): [Event(str(item), at * HOUR) for at, item in enumerate(items)]
            for case, items in enumerate(sequences)
        }
    )
    query = LogQuery(min_support=count // 50, max_length=12)
    (folder / "sequences.json").write_text(json.dumps(sequences))
    theirs = peer("patterns.py", folder / "sequences.json", query.min_support, query.max_length)
    table = pattern_table(find_patterns(EventLogInput(log, query)))
    if (table.height, table["support"].sum()) != (theirs["patterns"], theirs["support"]):
        raise RuntimeError("prefixspan found other patterns.")
    ours = cpu_seconds(lambda: pattern_table(find_patterns(EventLogInput(log, query))), 3)
    print(f"{count:,} sequences, {log.event_count:,} events, {table.height:,} patterns at 2% support")
    report("plain frequent mining, prefixspan", theirs["seconds"], "s")
    report("plain frequent mining, Careweb", ours, "s")
    report("plain frequent mining, speed-up", theirs["seconds"] / ours, "×", at_least=30)


def _query_seconds(claims: Claims, query: ClaimsQuery, repeats: int = 1) -> float:
    return cpu_seconds(lambda: pattern_table(find_patterns(ClaimsInput(claims, query))), repeats)


def _write(made: SyntheticClaims, folder: Path) -> None:
    for name, (_, table) in made.files().items():
        table.write_csv(folder / name)


def _command(folder: Path) -> Cost:
    files = [f"--{name}={folder / name}.csv" for name in ("deliveries", "diagnoses", "drugs")]
    return command_cost("patterns", *files, "--outcome=G40,G41", "--atc=N03A", "--switches=1")


def _raw_facts(claims: Claims) -> str:
    """Return the claims as the paper's ASP facts: every record, on days counted from the first."""
    mining_input = ClaimsInput(claims, QUERY)
    text = [
        "".join(mining_input.facts(name, FactOptions()))
        for name in ("cip_atc/2", "grs/2", "generic/1", "is_a/2")
    ]
    # Each patient's first record is given ready, which only favours clingo.
    entries = claims.recorded
    text.append(terms.facts_by_columns("entry", entries.patient, entries.first - claims.first_day))
    for name, records, to_term in (
        ("deliv", claims.deliveries, terms.identifier),
        ("disease", claims.diagnoses, terms.code),
    ):
        codes = np.array([*map(to_term, records.codes)], object)[records.code]
        columns = [records.patient, records.day - claims.first_day, codes, records.quantity]
        text.append(
            terms.facts(name, zip(*(c.tolist() for c in columns[: 3 + (name == "deliv")]), strict=True))
        )
    return "".join(text)

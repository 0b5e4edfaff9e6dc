"""A study as plain ASP files, which stock clingo runs to the same patterns."""

import io
import zipfile
from pathlib import Path

from mining.engines.patterns.asp.programs import (
    Programs,
    calendar_facts,
    item_facts,
    mentioned,
    sequence_facts,
)
from mining.engines.patterns.asp.rules import Rules
from mining.engines.patterns.asp_text import query_rules
from mining.engines.patterns.mining_input import FactOptions, MiningInput
from mining.engines.patterns.sequences import Sequences
from mining.engines.progress import Progress, silent

_PART = 1 << 20  # Characters to encode at once.
_SOLVE = "$CLINGO data.lp sequences.lp encoding.lp constraints.lp --models=0 --project=project"
_CONDENSE = r""" --out-ifs='\n' |
  awk '/^Answer/ { n = $2 } /^(pat|support)\(/ { print "found(" n "," $0 ")." }' |
  $CLINGO - condense.lp -c closed={closed}"""
_README = """\
Run `sh run.sh` with clingo 5.8 or later on the path, or set CLINGO="python -m clingo".

{reading}

data.lp         The cohort. Patients are numbers, and times count from each patient's own day 0.
sequences.lp    What the sequences hold.
encoding.lp     What a pattern is, and when it matches.
constraints.lp  The task, the study's settings and your own rules.
study.json      The study's definition.
cohort.json     How the cases were chosen, if the study was run on a saved cohort.

The data hold no name and no date, but they are still records of patients.
"""
_ANSWERS = (
    "Each answer is a pattern: pat(X,E) puts item E in place X. support(P) says that patient P has it\n"
    "on the case side, and neg_support(P) on the control side."
)
_CONDENSED = "The answer lists the patterns kept: pat(N,X,E) puts item E in place X of pattern N."


def generated_asp(mining_input: MiningInput, rules: Rules | None = None) -> str:
    """What the form's settings say. Users' own sequence rules take the place of the form's."""
    sequences = "" if rules and rules.for_sequences else f"{mining_input.sequence_rules()}\n"
    return sequences + _form_constraints(mining_input)


def bundle_files(
    mining_input: MiningInput, rules: Rules, sequences: Sequences, progress: Progress = silent
) -> dict[str, list[str]]:
    """Return each file's text, in parts."""
    programs, query = Programs(mining_input, rules, progress), mining_input.query
    own, predicates = rules.for_mining, mining_input.predicates
    files = {"study.json": query.model_dump_json(indent=2) + "\n"}
    reads = set(own.reads)
    if rules.for_sequences:
        files["sequences.lp"] = "% As made by the sequence rules in own-rules.lp.\n" + sequence_facts(
            sequences
        )
        files["own-rules.lp"] = query.rules
        fact_options = programs.fact_options_for(own)
    else:
        files["sequences.lp"] = mining_input.sequence_rules()
        reads |= mentioned(files["sequences.lp"], predicates.knowledge | predicates.data)
        fact_options = FactOptions(
            form_only=own.reads.isdisjoint(predicates.knowledge | predicates.data - {"patient/1"})
        )
    data = [item_facts(sequences.items), *programs.data_in_parts(reads, fact_options)]
    data.append(calendar_facts(mining_input.calendar_of(sequences)))
    files["encoding.lp"] = programs.encoding(reads, "matching")
    files["constraints.lp"] = (
        f"{_form_constraints(mining_input, programs.constants())}\n{own.text.strip()}\n\n"
        "#show pat/2. #show support/1. #show neg_support/1.\n#project pat/2.\n"
    )
    command, reading = _SOLVE, _ANSWERS
    if query.task in ("closed", "maximal"):
        files["condense.lp"] = Path(__file__).with_name("condense.lp").read_text()
        command, reading = (
            command + _CONDENSE.replace("{closed}", str(int(query.task == "closed"))),
            _CONDENSED,
        )
    files["run.sh"] = f'cd "$(dirname "$0")" || exit\nCLINGO=${{CLINGO:-clingo}}\n{command}\n'
    files["README.txt"] = _README.format(reading=reading)
    return {name: [text] for name, text in files.items()} | {"data.lp": data}


def zipped(files: dict[str, list[str]]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, parts in sorted(files.items()):
            is_large = sum(map(len, parts)) > zipfile.ZIP64_LIMIT // 4
            with archive.open(name, "w", force_zip64=is_large) as member:
                for text in parts:
                    for begin in range(0, len(text), _PART):
                        member.write(text[begin : begin + _PART].encode())
    return packed.getvalue()


def with_file(bundle: bytes, name: str, text: str) -> bytes:
    packed = io.BytesIO(bundle)
    with zipfile.ZipFile(packed, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, text)
    return packed.getvalue()


def _form_constraints(mining_input: MiningInput, constants: str = "") -> str:
    query = mining_input.query
    task = query_rules.task(query, mining_input.growth)
    return f"% Constraints.\n{constants or query_rules.constants(query)}{task}{mining_input.constraints()}"

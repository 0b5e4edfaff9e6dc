"""Runs clingo in a process of its own. Grounding cannot be interrupted, and some programs crash it."""

import json
import re
import signal
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mining.engines.parameters import InvalidParameter
from mining.engines.subprocesses import OUT_OF_MEMORY, ProcessLimits, ProcessResult, run_limited

MEMORY_BYTES = 3 << 30
OUTPUT_BYTES = 256 << 20
PARSING_SECONDS = 5
PARSING_BYTES = 512 << 20
_WORKER = f"{__package__}.worker"
_SEARCH_ENDED = (20, 30)  # clingo's exit codes for no answer, and for all of them.
_ENOUGH_ANSWERS = 10
_MESSAGE = re.compile(r"^<(?:string|block)>:(\d+):[\d:-]+ (error|info|note): (.*)(?:\n  (.*))?", re.MULTILINE)


class BadRules(InvalidParameter):
    """A refusal of rules. `problems` holds (line, message), with line 0 for the rules as a whole."""

    def __init__(self, problems: Sequence[tuple[int, str]]) -> None:
        self.problems = sorted(set(problems))[:20]
        shown = (f"Line {line}: {message}" if line else message for line, message in self.problems)
        super().__init__("rules", "\n".join(shown))


@dataclass(frozen=True)
class AnswerSets:
    lines: list[bytes]
    complete: bool


def parse(rules: str, known: Mapping[str, object]) -> dict[str, Any]:
    """Return the worker's description of each statement, given what is `known` of the study's data."""
    limits = ProcessLimits(PARSING_SECONDS, PARSING_BYTES, OUTPUT_BYTES, may_open_files=False)
    request = json.dumps([rules.encode(errors="replace").decode(), known]).encode()
    ended = run_limited(f"{_WORKER}.parse", request, limits)
    if ended.returncode:
        raise _stopped(ended, PARSING_SECONDS)
    read: dict[str, Any] = json.loads(ended.stdout)
    if read.get("failed"):
        last = rules.rstrip().count("\n") + 1
        problems = [(min(line, last), message) for line, message in _errors(ended.stderr)]
        raise BadRules(problems or [(0, "clingo could not read the rules.")])
    return read


def solve(program: str, arguments: Sequence[str], seconds: int, wait: Callable[[], None]) -> AnswerSets:
    """Solve a program, and return an answer a line. `wait` is called often, and cancels by raising."""
    limits = ProcessLimits(seconds, MEMORY_BYTES, OUTPUT_BYTES, may_open_files=False)
    arguments = ["--verbose=0", "--warn=no-atom-undefined", *arguments]
    ended = run_limited(f"{_WORKER}.solve", program.encode(errors="replace"), limits, arguments, wait)
    undefined = [
        (int(line), f"{detail} has no value, as when a code is used as a number or a number is divided by 0.")
        for line, _, message, detail in _MESSAGE.findall(ended.stderr)
        if message.startswith("operation undefined")
    ]
    if undefined:
        raise BadRules(undefined)
    cut_short = ended.timed_out or ended.returncode in (_ENOUGH_ANSWERS, -signal.SIGXFSZ)
    if ended.returncode not in _SEARCH_ENDED and not (cut_short and "grounded\n" in ended.stderr):
        raise _stopped(ended, seconds)
    lines = ended.stdout.split(b"\n")[:-1]  # The last is empty, or was cut.
    if lines and lines[-1] in (b"SATISFIABLE", b"UNSATISFIABLE", b"UNKNOWN"):
        lines.pop()
    return AnswerSets(lines, ended.returncode in _SEARCH_ENDED)


def _errors(messages: str) -> list[tuple[int, str]]:
    problems = []
    for line, level, message, _ in _MESSAGE.findall(messages):
        if unsafe := re.fullmatch(r"'([^#].*)' is unsafe", message):
            fix = "Use it in a positive atom of the rule's body."
            problems.append((int(line), f"Nothing gives the variable {unsafe[1]} its values. {fix}"))
        elif message.startswith("lexer error"):
            problems.append((int(line), "A character here is not ASP. Put text in straight double quotes."))
        elif message.startswith("syntax error"):
            found = message.removeprefix("syntax error, ").replace("EOF", "end of the rules")
            problems.append((int(line), f"Syntax error: {found[:200]}. Does each rule end with a full stop?"))
        elif level == "error" and not message.startswith("unsafe variables"):
            problems.append((int(line), f"{message[:200].rstrip(':').capitalize()}."))
    return problems


def _stopped(ended: ProcessResult, seconds: int) -> BadRules:
    narrow = (
        "Look for a rule that never stops or that joins too much, or study fewer drugs or shorter patterns."
    )
    if ended.timed_out:
        message = f"clingo was stopped after {seconds} s, before it could start searching. {narrow}"
    elif ended.returncode == OUT_OF_MEMORY:
        message = f"clingo was stopped at its limit of memory. {narrow}"
    else:
        message = "The rules crashed clingo. Look for very deep nesting, or arithmetic past 2,147,483,647."
    return BadRules(_errors(ended.stderr) or [(0, message)])

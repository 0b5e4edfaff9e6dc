"""Runs clingo in a process of its own. Grounding cannot be interrupted, and some programs crash it."""

import json
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mining.engines.parameters import InvalidParameter

MEMORY_BYTES = 3 << 30
OUTPUT_BYTES = 256 << 20
READING_SECONDS = 5
READING_BYTES = 512 << 20
_WORKER = Path(__file__).with_name("worker.py")
_SEARCH_ENDED = (20, 30)  # clingo's exit codes for no answer, and for all of them.
_ENOUGH_ANSWERS = 10
_MESSAGE = re.compile(r"^<(?:string|block)>:(\d+):[\d:-]+ (error|info|note): (.*)(?:\n  (.*))?", re.MULTILINE)


class BadRules(InvalidParameter):
    """`problems` holds (line, message); the line is 0 for a fault of the rules as a whole."""

    def __init__(self, problems: Sequence[tuple[int, str]]) -> None:
        self.problems = sorted(set(problems))[:20]
        shown = (f"Line {line}: {message}" if line else message for line, message in self.problems)
        super().__init__("rules", "\n".join(shown))


@dataclass(frozen=True)
class Answers:
    lines: list[bytes]
    complete: bool


@dataclass(frozen=True)
class _Ended:
    code: int
    output: bytes
    messages: str
    out_of_time: bool


def parse(rules: str) -> dict[str, Any]:
    """What the worker makes of each statement."""
    ended = _run(rules, None, READING_SECONDS, lambda: None)
    if ended.code:
        raise _stopped(ended, READING_SECONDS)
    read: dict[str, Any] = json.loads(ended.output)
    if read.get("failed"):
        last = rules.rstrip().count("\n") + 1
        problems = [(min(line, last), message) for line, message in _errors(ended.messages)]
        raise BadRules(problems or [(0, "clingo could not read the rules.")])
    return read


def solve(program: str, arguments: Sequence[str], seconds: int, wait: Callable[[], None]) -> Answers:
    """An answer a line. `wait` is called now and then, and cancels the work by raising."""
    ended = _run(program, ["--verbose=0", "--warn=no-atom-undefined", *arguments], seconds, wait)
    undefined = [
        (int(line), f"{detail} has no value, as when a code is used as a number or a number is divided by 0.")
        for line, _, message, detail in _MESSAGE.findall(ended.messages)
        if message.startswith("operation undefined")
    ]
    if undefined:
        raise BadRules(undefined)
    cut_short = ended.out_of_time or ended.code in (_ENOUGH_ANSWERS, -signal.SIGXFSZ)
    if ended.code not in _SEARCH_ENDED and not (cut_short and "grounded\n" in ended.messages):
        raise _stopped(ended, seconds)
    lines = ended.output.split(b"\n")[:-1]  # The last is empty, or was cut.
    if lines and lines[-1] in (b"SATISFIABLE", b"UNSATISFIABLE", b"UNKNOWN"):
        lines.pop()
    return Answers(lines, ended.code in _SEARCH_ENDED)


def _run(program: str, arguments: Sequence[str] | None, seconds: int, wait: Callable[[], None]) -> _Ended:
    request = {
        "path": [path for path in sys.path if path],
        "arguments": arguments,
        "seconds": seconds + 2,  # Ends the worker even if this process is gone.
        "memory": READING_BYTES if arguments is None else MEMORY_BYTES,
        "output": OUTPUT_BYTES,
    }
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as said:
        given.write(json.dumps(request).encode() + b"\n")
        given.write(program.encode(errors="replace"))
        given.seek(0)
        command = [sys.executable, "-I", "-S", "-B", str(_WORKER)]
        worker = subprocess.Popen(command, stdin=given, stdout=out, stderr=said, env={}, cwd="/")
        deadline = time.monotonic() + seconds
        try:
            while (running := _is_running(worker)) and time.monotonic() < deadline:
                wait()
        finally:
            worker.kill()
            worker.wait()
        out.seek(0)
        said.seek(0)
        return _Ended(worker.returncode, out.read(), said.read(1 << 20).decode(errors="replace"), running)


def _is_running(worker: "subprocess.Popen[bytes]") -> bool:
    try:
        worker.wait(0.25)
    except subprocess.TimeoutExpired:
        return True
    return False


def _errors(messages: str) -> list[tuple[int, str]]:
    problems = []
    for line, level, message, _ in _MESSAGE.findall(messages):
        if unsafe := re.fullmatch(r"'([^#].*)' is unsafe", message):
            mend = "Use it in a positive atom of the rule's body."
            problems.append((int(line), f"Nothing gives the variable {unsafe[1]} its values. {mend}"))
        elif message.startswith("lexer error"):
            problems.append((int(line), "A character here is not ASP. Put text in straight double quotes."))
        elif message.startswith("syntax error"):
            found = message.removeprefix("syntax error, ").replace("EOF", "end of the rules")
            problems.append((int(line), f"Syntax error: {found[:200]}. Does each rule end with a full stop?"))
        elif level == "error" and not message.startswith("unsafe variables"):
            problems.append((int(line), f"{message[:200].rstrip(':').capitalize()}."))
    return problems


def _stopped(ended: _Ended, seconds: int) -> BadRules:
    narrow = (
        "Look for a rule that never stops or that joins too much, or study fewer drugs or shorter patterns."
    )
    if ended.out_of_time:
        message = f"clingo was stopped after {seconds} s, before it could start searching. {narrow}"
    elif "bad_alloc" in ended.messages or "MemoryError" in ended.messages:
        message = f"clingo was stopped at its limit of memory. {narrow}"
    else:
        message = "The rules crashed clingo. Look for very deep nesting, or arithmetic past 2,147,483,647."
    return BadRules(_errors(ended.messages) or [(0, message)])

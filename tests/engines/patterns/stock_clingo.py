"""Runs a bundle as its README says to."""

import os
import re
import subprocess
import sys
from collections import defaultdict

import clingo


def patterns_from_bundle(files, folder):
    """Each pattern as a tuple of terms."""
    for name, parts in files.items():
        (folder / name).write_text("".join(parts))
    (folder / "clingo").write_text(f'#!/bin/sh\nexec "{sys.executable}" -m clingo "$@"\n')
    (folder / "clingo").chmod(0o700)
    environment = os.environ | {"CLINGO": "./clingo"}
    done = subprocess.run(
        ["sh", folder / "run.sh"], env=environment, capture_output=True, text=True, timeout=60
    )
    assert "SATISFIABLE" in done.stdout and not done.stderr, done.stderr
    found = defaultdict(dict)
    for number, answer in re.findall(r"^Answer: (\d+).*\n(.*)", done.stdout, re.MULTILINE):
        for atom in map(clingo.parse_term, re.findall(r'(?:"(?:\\.|[^"\\])*"|\S)+', answer)):
            if atom.name == "pat":
                *which, place, item = atom.arguments
                found[number, *which][place.number] = str(item)
    return sorted(tuple(item for _, item in sorted(pattern.items())) for pattern in found.values())


def patterns_as_terms(findings):
    items = findings.sequences.items
    return sorted(tuple(items[item].term for item in row) for row in findings.patterns.rows())

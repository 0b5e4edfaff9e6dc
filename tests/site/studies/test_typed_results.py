import re
from pathlib import Path

import pytest

import mining

SOURCE = Path(mining.__file__).parent
# A run is called `found` or `scored` in places. Versions and monitors have summaries of their own.
UNTYPED = re.compile(
    r"\b(load_arrays|load_result|save_result)\b|\barrays__name\b|\.arrays\.filter\(name="
    r"|\b(run|latest|scored)\.(summary|results)(\[|\.get\b)|\brun\.summary\.\w|\brun\.parameters\.(?!get|items)\w"
)


def untyped_lines(text):
    return [line.strip() for line in text.splitlines() if UNTYPED.search(line)]


@pytest.mark.parametrize(
    "line",
    [
        'load_arrays(run, "scores")',
        'run.summary["ks"]',
        "{{ run.summary.ks }}",
        'filter(arrays__name="model")',
    ],
)
def test_the_check_sees_an_untyped_look_up(line):
    assert untyped_lines(line) == [line]


def test_only_results_modules_know_array_names_and_summary_keys():
    files = [path.relative_to(SOURCE) for path in SOURCE.rglob("*") if path.suffix in (".py", ".html")]
    outside = [
        path
        for path in files
        if not (path.suffix == ".py" and "results" in (path.stem, path.parent.name) and len(path.parts) <= 3)
        or path.parent.name in ("views", "api", "services")
        if path.parts[0] not in ("engines", "migrations") and path != Path("models/bulk.py")
    ]
    assert len(outside) > 300
    assert {
        str(path): lines for path in outside if (lines := untyped_lines((SOURCE / path).read_text()))
    } == {}

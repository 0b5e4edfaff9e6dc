"""The manual's commands run, and its links lead somewhere."""

import re
import shlex
import subprocess
import sys

import pytest

from careweb.cli import COMMANDS, main
from tests.local.sites import CHECKOUT

PAGES = [CHECKOUT / "README.md", CHECKOUT / "CHANGELOG.md", *sorted(CHECKOUT.glob("docs/**/*.md"))]
COMMANDS_PAGE = (CHECKOUT / "docs/commands.md").read_text()


def test_the_example_commands_run(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    for line in [*re.search(r"```sh\n(.*?)```", COMMANDS_PAGE, re.DOTALL)[1].splitlines(), "careweb compile"]:
        monkeypatch.setattr(sys, "argv", words := shlex.split(line))
        main()
        if "--out" in words:
            assert (tmp_path / words[-1]).stat().st_size > 100
    printed = capsys.readouterr().out
    assert '"average_precision"' in printed
    assert "/brand > " in printed
    # Every kernel is now stored. One that needs more than `kernels` sets up would crash a fresh process.
    subprocess.run([sys.executable, "-m", "careweb", "compile"], cwd=CHECKOUT, check=True)


def test_every_command_is_in_the_manual():
    assert [name for name in COMMANDS if not re.search(rf"`{name}[ `]", COMMANDS_PAGE)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_links_lead_to_a_file_and_heading(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in headings], anchor

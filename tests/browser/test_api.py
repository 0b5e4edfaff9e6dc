"""The API on a real site, with tokens made in the browser."""

import re
import subprocess
import sys

from playwright.sync_api import expect

from mining.engines.logs.writing import log_table
from mining.engines.synthetic.surgery import surgical_log
from tests.browser import steps
from tests.local.sites import CHECKOUT, clean_environment


def token(page, role):
    page.locator(".menu summary").click()
    steps.follow(page, "API tokens")
    page.get_by_label("Name").fill("Test")
    page.get_by_label("Role").select_option(role)
    steps.press(page, "Make a token")
    return page.get_by_label("Token", exact=True).input_value()


def test_the_manuals_script_loads_results_into_a_data_frame(demo_site, page, tmp_path):
    steps.sign_in_to_demo(page, demo_site)
    tokens = {f"{role.upper()}_TOKEN": token(page, role) for role in ("admin", "researcher")}
    script = re.search(r"```python\n(.*?)```", (CHECKOUT / "docs/api.md").read_text(), re.DOTALL)[1]
    log_table(surgical_log(100, 2)).write_csv(tmp_path / "scripted.csv")
    environment = clean_environment(CAREWEB_URL=demo_site.url, no_proxy="127.0.0.1", **tokens)
    command = [sys.executable, "-c", script, tmp_path / "scripted.csv"]
    assert "shape: (5, 4)" in subprocess.check_output(command, env=environment, text=True, timeout=240)


def test_the_reference_works_offline_and_without_a_login(demo_site, page):
    hosts = set()
    page.on("request", lambda request: hosts.add(request.url.split("/")[2]))
    page.goto(f"{demo_site.url}/api/docs/")
    page.get_by_role("link", name="studies", exact=True).click()
    expect(page.get_by_text("Start a study")).to_be_visible()
    assert hosts == {demo_site.url.split("/")[2]}

"""What people do in many tests."""

import os
import re
from pathlib import Path

from playwright.sync_api import expect

PASSWORD = "a long test password"
# The first run of an analysis compiles it.
RUN_MS = 240_000


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def case_seen(page):
    """Wait until the case has been shown for long enough that its controls work."""
    page.wait_for_load_state("domcontentloaded")
    expect(page.locator("#content [aria-disabled=true]:is(button, a)")).to_have_count(0)


def key(page, name):
    """Press a shortcut, and wait for the screen that it leads to."""
    case_seen(page)
    page.locator("#screen").evaluate("screen => screen.dataset.old = true")
    page.keyboard.press(name)
    page.keyboard.press("Enter")  # It acts at once, with no pause.
    expect(page.locator("[data-old]")).to_have_count(0)
    expect(page.locator("#screen:focus, button:focus")).to_be_visible()
    case_seen(page)


def charts_drawn(page):
    expect(page.locator("[data-drawn]").first).to_be_visible()
    expect(page.locator("[data-figure]:not([data-drawn])")).to_have_count(0)


def picture(page, name):
    """The manual's pictures are made by setting CAREWEB_PICTURES=docs/images."""
    if folder := os.environ.get("CAREWEB_PICTURES"):
        expect(page.locator("[data-figure]:not([data-drawn])")).to_have_count(0)
        page.screenshot(path=Path(folder, f"{name}.png"))


def sign_in(page, site, email, password=PASSWORD):
    page.goto(site.url)
    page.get_by_label("Email").fill(email)
    page.get_by_label("Password").fill(password)
    press(page, "Sign in")


def sign_in_to_demo(page, site, account="demo"):
    sign_in(page, site, f"{account}@careweb.example", re.search(r"Password: (\S+)", site.output)[1])
    expect(page.get_by_role("heading", name="Demo hospital")).to_be_visible()


def create_first_account(page, site):
    page.goto(site.first_account_link)
    page.get_by_label("Email").fill("first@hospital.example")
    page.get_by_label("Hospital name").fill("Test hospital")
    _choose_name_and_password(page, "First account")
    press(page, "Create account")
    expect(page.get_by_role("heading", name="Test hospital")).to_be_visible()


def invite(page, new_page, role, name=None):
    """Gives the page of the colleague, who has joined."""
    name = name or f"Test {role}"
    follow(page, "Admin")
    page.get_by_label("Email").fill(f"{name.replace(' ', '.')}@hospital.example")
    page.get_by_label(f"{role.capitalize()}:").check()
    press(page, "Make an invitation link")
    theirs = new_page()
    theirs.goto(page.get_by_label("Link").input_value())
    _choose_name_and_password(theirs, name)
    press(theirs, "Join")
    expect(theirs.get_by_role("heading", name="Test hospital")).to_be_visible()
    return theirs


def send_file(page, name, content):
    buffer = content.encode() if isinstance(content, str) else content
    page.get_by_label("File").set_input_files({"name": name, "mimeType": "text/plain", "buffer": buffer})
    press(page, "Upload")


def import_log(page, name, content):
    follow(page, "Home")
    follow(page, "Upload a log")
    send_file(page, name, content)
    press(page, "Import")
    expect(page.get_by_role("heading", name="Length of stay").first).to_be_visible()


def run_study(page, title, dataset, share=None):
    """With the form's defaults, apart from an anomaly study's `share` in percent."""
    follow(page, "Home")
    follow(page, "New study")
    page.get_by_role("region", name=title).get_by_role("link", name=f"Study {dataset}").click()
    if share:
        page.get_by_label("Share of cases to flag").fill(str(share))
    press(page, "Run study")
    expect(page.get_by_role("navigation", name="Results")).to_be_visible(timeout=RUN_MS)


def _choose_name_and_password(page, name):
    page.get_by_label("Your name").fill(name)
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    page.get_by_label("Password again").fill(PASSWORD)

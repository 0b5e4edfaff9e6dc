"""Typed text is never taken for shortcuts, and never lost. The demo is left as it was."""

import re
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect

from careweb.local.processes import wait_until
from tests.browser.steps import case_seen, follow, key, press, sign_in_to_demo

NOTE = "ward 3 unsure, culture due"
# Longer than any key is held back.
PAUSE_MS = 850


class Screen:
    """A review screen whose replies can be held back."""

    def __init__(self, page):
        self.page, self.sent, self.held, self.is_slow = page, [], [], False
        self.note, self.heading = page.locator("#note"), page.locator("h1")
        page.route(lambda url: "/static/" not in url, self._pass_or_hold)

    def _pass_or_hold(self, route):
        is_action = route.request.method == "POST" and "hx-boosted" in route.request.headers
        if is_action:
            self.sent.append(route.request.url)
        if is_action and self.is_slow:
            self.held.append(route)
        else:
            route.fallback()

    def request(self):
        """The one that is held back. Later ones are not."""
        wait_until(lambda: self.page.wait_for_timeout(20) or self.held, 30)
        self.is_slow = False
        return self.held.pop()


@pytest.fixture
def screen(demo_site, page):
    (last,) = demo_site.sql("SELECT coalesce(max(id), 0) FROM mining_verdict")[0]
    sign_in_to_demo(page, demo_site, "physician")
    yield Screen(page)
    page.close()
    demo_site.sql("DELETE FROM mining_verdict WHERE id > %s", last)
    demo_site.sql("DELETE FROM mining_draftnote")


def start_review(page):
    follow(page, "Review the next case")
    expect(page.locator("#screen")).to_be_focused()
    case_seen(page)


def sign_in_again(page, site, account):
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    page.get_by_label("Email").fill(f"{account}@careweb.example")
    page.get_by_label("Password").fill(re.search(r"Password: (\S+)", site.output)[1])
    press(page, "Sign in")


def test_a_note_typed_during_a_slow_reply_reaches_its_case_whole(screen, page):
    start_review(page)
    first = screen.heading.inner_text()
    page.mouse.click(5, 5)
    key(page, "1")
    screen.is_slow = True
    page.keyboard.type("un" + NOTE[:5])
    screen.request().fallback()
    page.keyboard.type(NOTE[5:], delay=30)
    expect(screen.heading).to_have_text(first)
    expect(screen.note).to_have_value(NOTE)
    expect(screen.note).to_be_focused()
    assert len(screen.sent) == 2
    page.reload()
    expect(screen.note).to_have_value(NOTE)

    case_seen(page)
    screen.is_slow = True
    for name in "s3u":
        page.keyboard.press(name)
        page.wait_for_timeout(PAUSE_MS)
    screen.request().fallback()
    expect(screen.heading).not_to_have_text(first)
    assert len(screen.sent) == 3


def test_a_sentence_is_a_note_even_without_its_key(screen, page):
    start_review(page)
    key(page, "4")
    screen.sent.clear()
    page.mouse.click(5, 5)
    for sentence, delay in (
        ("suspected sepsis", 0),
        ("3 days", 300),
        ("120/80", 0),
        ("unsure, 2 cultures", 120),
        ("no antibiotics given", 0),
        (NOTE, 0),
    ):
        screen.note.fill("")
        page.keyboard.press("Enter")
        page.keyboard.type(sentence, delay=delay)
        expect(screen.note).to_have_value(sentence)
    page.get_by_label("Use single keys").uncheck()
    page.keyboard.press("1")
    page.wait_for_timeout(PAUSE_MS)
    assert screen.sent == []


def test_how_keys_are_read(page):
    """In the keys, ">" follows a key that has already acted."""
    page.add_script_tag(path=Path(__file__).parents[2] / "static/js/typing.js")
    read = """(typed) => {
        const [, justPressed, keys] = typed.match(/^(?:(.)>)?(.*)/);
        const presses = [...keys].map((key) => ({ key, shiftKey: key !== key.toLowerCase() }));
        const isShortcut = (key) => /[1-5su]/i.test(key);
        const screen = { isShortcut, takesNotes: true, hasPaused: true, justPressed };
        const { shortcut, text, isUnclear } = readKeys(presses, screen);
        return isUnclear ? `? ${text}` : [shortcut || null, text ?? null];
    }"""
    words = "12", "1u", "3 ", "no ", "No ", "not ", "normal", "non ", "NEWS ", "n/a", "nurse ", "snoring "
    words += "unsure,", "Unwell ", "until ", "unable ", "unknown ", "Unward ", "nystagmus ", "nächste "
    words += "nkda ", "nbm ", "nsaids ", "nstemi ", "ntprobnp ", "ng ", "nicu ", "n=3", "nafld "
    expected = {word: [None, word] for word in words} | {
        "3": ["3", None],
        "33": ["3", None],
        "n": [None, ""],
        "nward ": [None, "ward "],
        "nno ": [None, "no "],
        "nantibiotics ": [None, "antibiotics "],
        "noxygen ": [None, "oxygen "],
        "nchecked ": [None, "checked "],
        "un": ["u", ""],
        "unward ": ["u", "ward "],
        "unPatient ": ["u", "Patient "],
        "unpatient ": ["u", "patient "],
        "2nlate ": ["2", "late "],
        "u>ndiscussed ": [None, "discussed "],
        "u>nsure ": [None, "nsure "],
        "unventilated ": "? unventilated ",
        "unv": "? unv",
        "ungefähr ": "? ungefähr ",
        "unblock ": "? unblock ",
        "2nd ": "? 2nd ",
    }
    assert {typed: page.evaluate(read, typed) for typed in expected} == expected


def test_text_that_may_belong_to_another_case_waits_with_the_reason(screen, page):
    start_review(page)
    first, bar = screen.heading.inner_text(), page.locator("#early-note")
    screen.is_slow = True
    page.keyboard.press("3")
    request = screen.request()
    page.keyboard.type(" days late")
    request.fallback()
    expect(bar.get_by_role("textbox")).to_have_value("3 days late")
    expect(bar).to_contain_text("“3” was taken as the shortcut for “Data error”")
    expect(screen.heading).not_to_have_text(first)
    press(page, "Undo that verdict, and add to its case")
    expect(screen.heading).to_have_text(first)
    expect(screen.note).to_have_value("3 days late")

    page.keyboard.press("Enter")
    key(page, "4")
    page.mouse.click(5, 5)
    screen.sent.clear()
    page.keyboard.type("unventilated since noon")
    expect(bar.get_by_role("textbox")).to_have_value("unventilated since noon")
    press(page, "Add to the case shown")
    expect(screen.note).to_have_value("unventilated since noon")
    assert screen.sent == []


def test_the_second_half_of_a_double_click_does_not_reach_the_next_case(screen, page):
    start_review(page)
    # The second click lands on the next case, but keeps its own time, however long the server takes.
    session = page.context.new_cdp_session(page)
    for name in ("4 Normal", "S Skip", "U Undo"):
        box = page.get_by_role("button", name=name).bounding_box()
        screen.sent.clear()
        page.locator("#screen").evaluate("screen => screen.dataset.old = true")
        page.mouse.click(box["x"] + 9, box["y"] + 9)
        second = {"x": box["x"] + 9, "y": box["y"] + 9, "button": "left", "timestamp": time.time()}
        expect(page.locator("[data-old]")).to_have_count(0)
        for kind in ("mousePressed", "mouseReleased"):
            session.send("Input.dispatchMouseEvent", {"type": kind, "clickCount": 2, **second})
        case_seen(page)
        assert len(screen.sent) == 1


def test_a_failed_reply_and_an_ended_session_leave_the_note(screen, page, demo_site, console_errors):
    start_review(page)
    first, screen.is_slow = screen.heading.inner_text(), True
    page.keyboard.type(f"n{NOTE}\n1nabout the next one")
    screen.request().abort()
    expect(page.get_by_role("alert")).to_contain_text("did not take")
    expect(screen.note).to_have_value(NOTE)
    expect(page.get_by_label("not saved with any case")).to_have_value("about the next one")
    press(page, "Discard")
    console_errors.clear()

    page.context.clear_cookies(name="sessionid")
    page.keyboard.type("n today")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert first.split()[-1] not in page.content()
    sign_in_again(page, demo_site, "physician")
    expect(page.get_by_text("Saved", exact=True)).to_be_visible()
    page.keyboard.press("Enter")
    key(page, "5")
    assert demo_site.sql("SELECT note FROM mining_verdict ORDER BY id DESC LIMIT 1") == [(f"{NOTE} today",)]
    assert "ward" not in page.evaluate("JSON.stringify([localStorage, sessionStorage])")


@pytest.mark.parametrize("account", ["physician", "researcher"])
def test_a_form_comes_back_after_signing_in_but_only_to_its_writer(screen, page, demo_site, account):
    follow(page, "Pathways")
    follow(page, "Draw or import one")
    page.get_by_label("Name").fill("Typed before the session ended")
    page.context.clear_cookies(name="sessionid")
    press(page, "Add pathway")
    sign_in_again(page, demo_site, account)
    if account == "researcher":
        expect(page.get_by_role("heading", name="Demo hospital")).to_be_visible()
    else:
        press(page, "Add pathway")
        expect(page.get_by_role("heading", name="Typed before the session ended")).to_be_visible()
        page.on("dialog", lambda dialog: dialog.accept())
        page.get_by_role("button", name="Delete").click()
        expect(page.get_by_role("heading", name="Hospital pathways", exact=True)).to_be_visible()

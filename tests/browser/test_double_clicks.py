"""A second click while the first is still on its way."""

from playwright.sync_api import expect

from careweb.local.processes import wait_until
from tests.browser.steps import PASSWORD, create_first_account, follow, press
from tests.site.authenticator import code_of


def click_twice(page, name):
    """The answer to the first click is held up, so the browser drops it for the second."""
    box = page.get_by_role("button", name=name, exact=True).bounding_box()
    session, answers = page.context.new_cdp_session(page), []

    def hold_the_first(event):
        answers.append(event["responseStatusCode"])
        if len(answers) > 1:
            session.send("Fetch.continueRequest", {"requestId": event["requestId"]})

    session.on("Fetch.requestPaused", hold_the_first)
    session.send("Fetch.enable", {"patterns": [{"resourceType": "Document", "requestStage": "Response"}]})
    page.mouse.click(box["x"] + 5, box["y"] + 5)
    assert wait_until(lambda: page.wait_for_timeout(10) or answers, 30)
    with page.expect_event("load"):
        page.mouse.click(box["x"] + 5, box["y"] + 5)
    session.detach()
    assert answers[:2] == [302, 302]


def choose_password(page):
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    page.get_by_label("Password again").fill(PASSWORD)


def test_joining_setting_a_password_and_turning_on_two_factor(site, page, new_page):
    create_first_account(page, site)
    follow(page, "Admin")
    page.get_by_label("Email").fill("new@hospital.example")
    page.get_by_label("Physician:").check()
    click_twice(page, "Make an invitation link")
    link = page.get_by_label("Link").input_value()
    page.reload()

    theirs = new_page()
    theirs.goto(link)
    theirs.get_by_label("Your name").fill("New colleague")
    choose_password(theirs)
    click_twice(theirs, "Join")
    expect(theirs.get_by_role("heading", name="Test hospital")).to_be_visible()

    page.reload()
    follow(page, "New colleague")
    press(page, "Make a password link")
    theirs.goto(page.get_by_label("Link").input_value())
    choose_password(theirs)
    click_twice(theirs, "Set password")
    expect(theirs.get_by_text("Your new password is set.")).to_be_visible()

    theirs.goto(f"{site.url}/two-factor/on/")
    key = theirs.locator("#key").inner_text()
    theirs.reload()
    theirs.get_by_label("Code").fill(code_of(key))
    click_twice(theirs, "Turn on")
    expect(theirs.get_by_text("Two-factor sign-in is on.")).to_be_visible()
    assert len(theirs.get_by_label("Recovery codes").input_value().split()) == 10
    press(theirs, "I have kept them")
    expect(theirs.get_by_role("heading", name="Test hospital")).to_be_visible()

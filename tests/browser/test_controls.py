"""Controls that scripts drive: they agree with the page after Back, and never block a form unseen."""

import re

from playwright.sync_api import expect

from tests.browser.steps import RUN_MS, charts_drawn, follow, press, sign_in_to_demo


def open_study(page, name):
    follow(page, "Home")
    follow(page, "All studies")
    page.get_by_role("link", name=name).first.click()
    expect(page.get_by_role("navigation", name="Results")).to_be_visible(timeout=RUN_MS)


def open_form(page, kind):
    follow(page, "Home")
    follow(page, "New study")
    page.locator(f"main a[href*='/{kind}/new/']").first.click()


def leave_by(link):
    """Going back before the next page has loaded would cancel it."""
    here = link.page.url
    link.first.click()
    link.page.wait_for_url(lambda address: address != here)


def leave_and_return(page):
    leave_by(page.get_by_role("link", name="Data", exact=True))
    page.go_back()


def test_controls_and_content_agree_after_back(page, demo_site):
    sign_in_to_demo(page, demo_site)
    open_study(page, "The heart-failure pathway in practice")
    follow(page, "Compare groups")
    page.get_by_label("Divide patients by").select_option("site")
    expect(page.get_by_role("group", name="Differences found")).to_contain_text("Echocardiogram")
    page.get_by_label("Group B").select_option("All other patients")
    expect(page.locator(".facts")).to_contain_text("All other patients")
    groups = page.locator(".facts").text_content()
    leave_by(page.get_by_role("group", name="Differences found").get_by_role("link"))
    for come_back in (page.go_back, page.reload):
        come_back()
        expect(page.get_by_label("Divide patients by")).to_have_value("attribute:site")
        expect(page.get_by_label("Group B")).to_have_value("")
        expect(page.locator(".facts")).to_have_text(groups)

    open_study(page, "Generic switches before a seizure")
    page.get_by_label("Containing").fill("lamotrigine")
    expect(page.locator(".rows a.pattern").first).to_contain_text("Lamotrigine")
    leave_and_return(page)
    expect(page.get_by_label("Containing")).to_have_value("lamotrigine")
    expect(page.locator(".rows a.pattern").first).to_contain_text("Lamotrigine")

    open_study(page, "Unusual care in heart failure")
    follow(page, "Outcomes")
    outcome = page.get_by_label("Outcome", exact=True)
    (chosen,) = outcome.select_option(index=3)
    press(page, "Compare")
    expect(page).to_have_url(re.compile("outcome="))
    leave_and_return(page)
    expect(outcome).to_have_value(chosen)


def add_event(page, typed):
    press(page, "An event or a result")
    page.get_by_label("Activities", exact=True).fill(typed)
    page.get_by_label("Activities", exact=True).press("Enter")


def test_criteria_are_still_there_after_back(page, demo_site):
    sign_in_to_demo(page, demo_site)
    open_study(page, "The heart-failure pathway in practice")
    follow(page, "Compare groups")
    page.get_by_label("Divide patients by").select_option("criteria")
    add_event(page, "echo")
    press(page, "Compare")
    expect(page.locator(".finding")).to_contain_text("The groups differ")
    page.wait_for_function("() => history.state")
    groups, chips = page.locator(".facts").text_content(), page.locator(".chip")
    leave_and_return(page)
    expect(chips).to_have_text(["Echocardiogram"])
    expect(page.locator(".facts")).to_have_text(groups)

    open_study(page, "Unusual care on the surgical ward")
    follow(page, "Outcomes")
    page.get_by_label("Outcome", exact=True).select_option("criteria")
    add_event(page, "physio")
    press(page, "Compare")
    page.wait_for_function("() => history.state")
    leave_and_return(page)
    expect(page.get_by_text("Has “Physiotherapy”")).to_be_visible()
    charts_drawn(page)

    follow(page, "Home")
    follow(page, "Heart failure")
    follow(page, "Cases")
    rows = page.locator(".rows")
    everyone = rows.text_content()
    page.get_by_text("Filter by results").click()
    add_event(page, "cardiogram")  # No word starts with it.
    expect(rows).to_contain_text("The log has no activity “cardiogram”. Did you mean “Echocardiogram”")
    page.wait_for_function("() => history.state?.fields.some(([, value]) => value === 'cardiogram')")
    leave_and_return(page)
    expect(rows).to_contain_text("The log has no activity")
    press(page, "Remove")
    expect(page.get_by_text("The log has no activity")).to_have_count(0)
    add_event(page, "echo")
    page.get_by_label("Must not match").check()
    page.wait_for_function("() => history.state?.fields.some(([name]) => name.endsWith('negated'))")
    filtered = rows.text_content()
    assert "found" in filtered
    leave_by(rows.get_by_role("link"))
    for come_back in (page.go_back, page.reload):
        come_back()
        expect(chips).to_have_text(["Echocardiogram"])
        expect(page.get_by_label("Must not match")).to_be_checked()
        expect(rows).to_have_text(filtered)
    assert "Echo" not in page.url and "criteria" not in page.url
    assert "Echo" not in page.evaluate("JSON.stringify([sessionStorage, localStorage])")
    page.get_by_label("Must not match").uncheck()
    expect(rows).not_to_have_text(filtered)
    follow(page, "Cases")
    expect(rows).to_be_visible()
    expect(rows).to_have_text(everyone)

    page.get_by_text("Filter by results").click()
    add_event(page, "echo")
    page.wait_for_function("() => history.state")
    page.context.clear_cookies()
    sign_in_to_demo(page.context.new_page(), demo_site)
    page.reload()
    expect(rows).to_be_visible()
    expect(rows).to_have_text(everyone)


def test_the_code_picker_adds_only_what_was_asked_for(page, demo_site):
    sign_in_to_demo(page, demo_site)
    open_form(page, "case-crossover")
    box, codes = page.get_by_role("combobox", name="Outcome"), page.locator(".chosen-code b")
    for typed, chosen in (("Epilepsy, type not stated", ["G409"]), ("g41; z99", ["G409", "G41", "Z99"])):
        box.fill(typed)
        box.press("Enter")
        expect(codes).to_have_text(chosen)

    page.get_by_role("button", name="Remove G409").dblclick(delay=200)
    expect(box).to_have_attribute("aria-expanded", "false")
    box.fill("Epilepsy, of no known kind")
    box.press("Enter")
    expect(page.get_by_text("No such code or name")).to_be_visible()
    press(page, "Run study")
    expect(page.locator(".errorlist")).to_contain_text("is not a code")
    expect(box).to_have_value("Epilepsy, of no known kind")
    expect(codes).to_have_text(["G41", "Z99"])


def test_only_a_field_that_applies_blocks_a_form_and_it_is_then_in_sight(page, demo_site):
    sign_in_to_demo(page, demo_site)
    open_form(page, "log-patterns")
    page.get_by_label("Look for").select_option("rare")
    page.get_by_label("Fewest patients").fill("1.5")
    page.get_by_label("Look for").select_option("frequent")
    page.get_by_text("Shape of the patterns").click()
    longest = page.get_by_label("Longest pattern")
    longest.fill("2.5")
    page.get_by_text("Shape of the patterns").click()
    press(page, "Run study")
    expect(longest).to_be_focused()

    longest.fill("99")  # Only the server refuses this, so the browser has let the form go.
    press(page, "Run study")
    expect(page.locator(".errorlist")).to_have_text("Input should be less than or equal to 12")

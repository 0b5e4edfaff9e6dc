"""From a file to all three analyses, and from one question through each of them."""

from playwright.sync_api import expect

from mining.engines.logs.event_log import Event, EventLog
from mining.engines.logs.writing import log_table
from mining.engines.time_units import DAY, HOUR, MINUTE
from tests.browser import steps
from tests.browser.steps import follow, press

MAX_CLICKS = 8


def emergency_csv():
    """One patient in four waits hours for antibiotics, and goes to intensive care. One was never triaged."""
    cases = {}
    for case in range(80):
        is_late = case % 4 == 1
        after = {
            "Arrival": 0,
            "Triage": (5 + case % 7) * MINUTE,
            "Antibiotics": 3 * HOUR if is_late else HOUR,
        }
        after |= {"Intensive care" if is_late else "Ward": 5 * HOUR, "Discharge": (3 + case % 3) * DAY}
        if case == 0:
            del after["Triage"]
        cases[f"E-{case}"] = [Event(name, (20_000 + case) * DAY + time) for name, time in after.items()]
    return log_table(EventLog.of(cases)).write_csv()


def test_a_file_gives_results_in_a_few_clicks_and_they_lead_to_each_other(site, page, new_page):
    steps.create_first_account(page, site)
    researcher = steps.invite(page, new_page, "researcher")

    admin, clicks = new_page(), []
    admin.expose_function("noteClick", lambda: clicks.append(1))
    admin.add_init_script("addEventListener('pointerdown', () => noteClick(), true)")
    steps.sign_in(admin, site, "first@hospital.example")
    follow(admin, "Upload a log")
    with admin.expect_file_chooser() as chooser:
        admin.get_by_label("File").click()
    chooser.value.set_files({"name": "ward.csv", "mimeType": "text/csv", "buffer": emergency_csv().encode()})
    press(admin, "Upload")
    press(admin, "Import")
    results = admin.get_by_role("region", name="Studies of this log")
    expect(results).to_contain_text("a strong deviation in care", timeout=steps.RUN_MS)
    expect(results.locator(".badge")).to_have_text(["Under review"], timeout=steps.RUN_MS)
    expect(results.get_by_role("heading")).to_have_count(3)
    follow(admin, "Anomaly study: ward")
    expect(admin.locator("a.case").first).to_have_text("E-0")
    assert 0 < len(clicks) <= MAX_CLICKS

    admin.locator("a.case").first.click()
    follow(admin, "On the pathway")
    follow(admin, "Summary and events")
    for topic, text in (
        ("Unusual care", "No Triage"),
        ("On the pathway", "usual pathway"),
        ("Patterns", "→"),
    ):
        expect(admin.get_by_role("region", name=topic)).to_contain_text(text)
    steps.picture(admin, "case")

    follow(researcher, "Home")
    follow(researcher, "New study")
    follow(researcher, "Pick from ward")
    researcher.get_by_label("Name", exact=True).fill("Late antibiotics")
    press(researcher, "The time between two events")
    for part, typed in (("From", "tri"), ("To the next", "antib")):
        researcher.get_by_role("group", name=part, exact=True).get_by_label("Activities").fill(typed)
        researcher.keyboard.press("Enter")
    researcher.get_by_label("More than", exact=True).fill("1")
    expect(researcher.locator("#count")).to_contain_text("20 of 80")
    steps.picture(researcher, "cohort")
    press(researcher, "Save cohort")
    follow(researcher, "List its cases")
    expect(researcher.get_by_role("columnheader", name="“Triage” to “Antibiotics”")).to_be_visible()
    expect(researcher.locator("a.case")).to_have_count(20)
    researcher.go_back()
    follow(researcher, "Compare on the pathway")
    expect(researcher.get_by_role("group", name="Differences found", exact=True)).to_contain_text(
        "Intensive care"
    )

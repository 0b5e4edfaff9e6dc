from playwright.sync_api import expect

from mining.engines.logs.event_log import EventLog
from mining.engines.logs.writing import log_table
from mining.engines.synthetic.surgery import surgical_log
from tests.browser import steps
from tests.browser.steps import follow, press

WITHOUT_CONSENT = range(0, 300, 75)


def ward_csv():
    log = surgical_log(300, 4)
    cases = {
        name: [it for it in log.events(case) if it.activity != "Consent" or case not in WITHOUT_CONSENT]
        for case, name in enumerate(log.case_ids)
    }
    return log_table(EventLog.of(cases)).write_csv()


def add_event(page, activity):
    press(page, "An event or a result")
    page.get_by_label("Activities", exact=True).fill(activity)
    page.get_by_label("Activities", exact=True).press("Enter")


def test_from_one_finding_to_its_cases_and_the_other_methods(site, page):
    steps.create_first_account(page, site)
    steps.import_log(page, "ward.csv", ward_csv())
    steps.run_study(page, "Anomaly study", "ward")
    expect(page.get_by_text("cases have a strong deviation in care")).to_be_visible()

    follow(page, "By reason")
    expect(page.get_by_role("row", name="No Consent").get_by_role("cell").nth(1)).to_have_text("4")
    follow(page, "No Consent")
    expect(page.locator("a.case")).to_have_count(4)
    page.locator("a.case").first.click()
    expect(
        page.get_by_role("listitem").filter(has_text="No Consent. 296 of 300 patients had it")
    ).to_be_visible()
    steps.charts_drawn(page)
    expect(page.locator(".ytick").last).to_have_text("Consent")
    steps.picture(page, "flagged-case")
    page.get_by_text("Beside the most similar normal case").click()
    expect(page.get_by_role("row", name="Missing Consent")).to_be_visible()

    follow(page, "Anomaly study: ward (2)")  # The import started the first.
    page.get_by_text("Flag more or fewer").click()
    page.get_by_label("Share, in %").fill("10")
    press(page, "Flag this share")
    expect(page.get_by_text("30 of 300 (10%)")).to_be_visible()
    page.get_by_label("Main reason").select_option("No Consent")
    expect(page.locator("a.case")).to_have_count(4)

    page.get_by_label("Main reason").select_option("")
    page.get_by_text("Filter by results, times or findings").click()
    add_event(page, "Consent")
    page.get_by_label("Must not match").check()
    expect(page.get_by_text("4 cases found.")).to_be_visible()
    assert "criteria" not in page.url and "Consent" not in page.url

    follow(page, "Outcomes")
    page.get_by_label("Outcome", exact=True).select_option("Meeting criteria")
    add_event(page, "Consent")
    press(page, "Compare")
    expect(page.get_by_role("row", name="Any flagged case").last).to_contain_text("86.7%")  # 26 of 30.
    steps.charts_drawn(page)
    assert page.url.endswith("?outcome=criteria")

    follow(page, "Methods")
    expect(page.get_by_text("flagged by all 4 methods")).to_be_visible()

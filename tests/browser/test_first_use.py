"""From a fresh start to the list of unusual cases, on a real database, worker and browser."""

import csv

from playwright.sync_api import expect

from mining.engines.logs.writing import log_table
from tests.browser import steps
from tests.browser.steps import follow, press
from tests.site.ward import IDENTIFIER, MARKUP, marked_log


def test_from_a_fresh_start_to_the_anomaly_list(site, page, new_page):
    hosts = set()
    page.on("request", lambda request: hosts.add(request.url.split("/")[2]))
    steps.create_first_account(page, site)

    # The case column is guessed from its content, and one row has no readable time.
    table = log_table(marked_log(80)).rename({"case": "who"})
    follow(page, "Upload a log")
    steps.send_file(page, "ward.csv", table.write_csv(separator=";") + f"{IDENTIFIER}-1;Scan;later;;\n")
    expect(page.get_by_label("Case", exact=True)).to_have_value("who")
    expect(page.locator("th.chosen").first).to_contain_text("who")
    press(page, "Import")
    expect(page.get_by_role("alert")).to_contain_text(f"Row {table.height + 2}")
    page.get_by_label("Leave out bad rows").check()
    press(page, "Import")
    expect(page.locator(".figures").first).to_contain_text(f"{table.height:,}")

    steps.charts_drawn(page)
    assert page.locator(".plot a, .plot img").count() == 0
    expect(page.locator(".plot").first).to_contain_text("<img")
    tools = page.locator(".modebar-btn").evaluate_all("buttons => buttons.map((it) => it.dataset.title)")
    assert tools
    assert not any("cloud" in tool.lower() or "share" in tool.lower() for tool in tools)
    assert page.locator(".plot").first.evaluate("plot => plot._context.showSendToCloud") is False

    follow(page, "Cases")
    page.get_by_label("Identifier or pseudonym").fill(f"{IDENTIFIER}-79")
    expect(page.locator("a.case")).to_have_text([f"{IDENTIFIER}-79"])
    assert IDENTIFIER not in page.url
    page.locator("a.case").click()
    steps.charts_drawn(page)
    expect(page.get_by_role("group", name="Events")).to_contain_text(MARKUP)

    researcher = steps.invite(page, new_page, "researcher")
    steps.run_study(researcher, "Anomaly study", "ward", share=5)
    expect(researcher.get_by_text("4 of 80 (5%)")).to_be_visible()
    researcher.get_by_label("Show").select_option("All cases")
    press(researcher, "Next")
    expect(researcher.get_by_text("51–80 of 80")).to_be_visible()
    with researcher.expect_download() as download:
        press(researcher, "Export CSV")
    rows = list(csv.DictReader(download.value.path().open(encoding="utf-8-sig")))
    assert (len(rows), sum(int(row["flagged"]) for row in rows)) == (80, 4)
    assert not any(IDENTIFIER in row["case"] for row in rows)

    researcher.locator("a.case").first.click()
    steps.charts_drawn(researcher)
    researcher.go_back()
    expect(researcher.get_by_text("51–80 of 80")).to_be_visible()

    assert hosts == {site.url.split("/")[2]}
    assert IDENTIFIER not in site.log


def test_the_demo_opens_on_a_finished_study(demo_site, page):
    steps.sign_in_to_demo(page, demo_site, "physician")
    expect(page.get_by_text("synthetic, and describe no real patient")).to_be_visible()
    steps.picture(page, "home")
    follow(page, "Unusual care")
    follow(page, "Unusual care on the surgical ward")
    expect(page.locator("a.case").first).to_contain_text("S-")
    steps.charts_drawn(page)
    steps.picture(page, "unusual-cases")

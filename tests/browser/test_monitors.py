"""The demo's ward board, fed through the API while a physician watches."""

import re
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.browser.steps import RUN_MS, case_seen, charts_drawn, follow, picture, press, sign_in_to_demo


def test_an_alert_reaches_the_open_board_and_is_acknowledged_resolved_and_reviewed(demo_site, page):
    sign_in_to_demo(page, demo_site)
    page.goto(f"{page.url}tokens/")
    page.get_by_label("Name").fill("Record system")
    page.get_by_label("Role").select_option("admin")
    page.get_by_label("Name").press("Enter")
    token = page.locator("#secret").input_value()
    follow(page, "Monitors")
    follow(page, "Heart-failure unit")
    follow(page, "Ward board")
    expect(page.get_by_role("link", name="WARD-").first).to_be_visible(timeout=RUN_MS)
    address = f"{demo_site.url}/api/monitors/{re.findall(r'[0-9]+', page.url)[-1]}/events/"
    now = datetime.now(UTC)

    def send(activity, minutes_ago, result=None):
        start = (now - timedelta(minutes=minutes_ago)).isoformat()
        event = {"case": "BED-7", "activity": activity, "start": start, "result": result}
        assert page.request.post(address, data=event, headers={"Authorization": f"Bearer {token}"}).ok

    for step in (("Triage", 125), ("Clinical assessment", 95, "severe"), ("Admission", 50)):
        send(*step)
    row = page.get_by_role("row", name="BED-7")
    expect(row).to_contain_text("IV diuretic is due within 2 h of Triage")
    picture(page, "ward-board")
    row.get_by_role("button", name="Acknowledge").click()
    expect(row).to_contain_text("acknowledged by Demo account")
    send("IV diuretic", 1)
    expect(row).to_contain_text("Missed: given 4 min late")

    follow(page, "BED-7")
    charts_drawn(page)
    expect(page.get_by_text("the patient is here")).to_be_visible()
    expect(page.get_by_role("listitem").filter(has_text="IV diuretic overdue")).to_contain_text(
        "Missed: given 4 min late"
    )
    case_seen(page)
    page.keyboard.press("2")
    expect(page.get_by_role("heading", name="Case BED-7")).to_have_count(0)
    follow(page, "Monitors")
    follow(page, "Heart-failure unit")
    page.get_by_label("Case identifier").fill("BED-7")
    press(page, "Find")
    expect(page.get_by_role("strong").filter(has_text="Justified deviation")).to_be_visible()

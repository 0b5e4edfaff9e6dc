"""An admin's month: import, mend the names, add the next file, and make a cohort."""

from pathlib import Path

from playwright.sync_api import expect

from tests.browser.steps import create_first_account, follow, picture, press, send_file


def month(number, cases):
    rows = ["case,activity,time,age"]
    for case in cases:
        steps = [
            "Trage" if case % 10 == 0 else "Triage",
            f"Lab {'AB'[case % 2]}",
            "Transfer" if case % 5 == 1 else "Discharge",
        ]
        rows += [f"{case},{step},2024-0{number}-02 1{hour}:00,{50 + case}" for hour, step in enumerate(steps)]
    return "\n".join(rows) + "\n"


def pick(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.get_by_label(label, exact=True).press("Enter")


def test_a_log_is_mended_added_to_and_narrowed(site, page):
    create_first_account(page, site)
    follow(page, "Upload a log")
    send_file(page, "ward.csv", month(1, range(20)))
    page.get_by_label("Then look for unusual cases").uncheck()
    with page.expect_navigation():
        press(page, "Preview with these settings")
    press(page, "Import")
    expect(page.get_by_role("heading", name="No studies yet")).to_be_visible()
    follow(page, "quality report")
    picture(page, "quality")
    press(page, "Merge the ticked names")
    expect(page.get_by_text("“Trage” is read as “Triage”")).to_be_visible(timeout=60_000)

    follow(page, "Add a file")
    send_file(page, "later.csv", month(1, range(15, 20)) + month(2, range(20, 30)))
    expect(page.get_by_text("not doubled: 15 events")).to_be_visible(timeout=60_000)
    press(page, "Import")
    follow(page, "Settings")
    page.get_by_label("age", exact=True).check()
    press(page, "Save")

    follow(page, "Cohorts")
    follow(page, "New cohort")
    count = page.locator("#count")
    expect(count).to_contain_text("30 of 30")
    page.get_by_label("Name", exact=True).fill("Over 60, not transferred")
    press(page, "An event or a result")
    expect(page.get_by_label("Activities", exact=True)).to_be_focused()
    pick(page, "Activities", "transf")
    page.get_by_label("Must not match").check()
    expect(count).to_contain_text("24 of 30")
    press(page, "Any of these")
    group = page.get_by_role("group", name="Any of these")
    group.get_by_role("button", name="Length of stay").click()
    expect(count).to_contain_text("Not counted yet")
    group.get_by_role("group", name="Length of stay").get_by_role("button", name="Remove").click()
    group.get_by_role("button", name="A case attribute").click()
    group.get_by_label("Attribute", exact=True).select_option("age")
    group.get_by_label("Is one of").focus()
    expect(group.locator("datalist option")).to_have_count(30)
    group.get_by_label("At least", exact=True).fill("60")
    pick(page, "Activities to group", "lab")
    page.get_by_label("New name").fill("Laboratory")
    expect(count).to_contain_text("16 of 30")
    expect(count).to_contain_text("Laboratory")
    press(page, "Save cohort")

    with page.expect_download() as download:
        follow(page, "CSV")
    activities = [line.split(",")[1] for line in Path(download.value.path()).read_text().splitlines()[1:]]
    assert activities == ["Triage", "Laboratory", "Discharge"] * 16
    follow(page, "Study this cohort")
    page.get_by_role("link", name="Study ward").first.click()
    expect(page.get_by_label("Cohort").locator(":checked")).to_have_text("Over 60, not transferred")

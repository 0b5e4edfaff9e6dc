from playwright.sync_api import expect

from tests.browser.steps import create_first_account, follow, press, send_file

SHEET = "Episode,Arrival,Triage,Departure\n" + "".join(
    f"E{day},2024-03-{day} 09:00,2024-03-{day} 09:10,2024-03-{day} 12:00\n" for day in (15, 16, 17)
)


def test_an_audit_sheet_is_corrected_beside_one_case_and_imported(site, page):
    create_first_account(page, site)
    follow(page, "Upload a log")
    send_file(page, "audit.csv", SHEET)
    case = page.get_by_role("complementary", name="One case")
    expect(case).to_contain_text("Case E16")
    press(page, "Next case ›")
    expect(case).to_contain_text("Case E17")

    press(page, "Change")
    name = page.get_by_role("group", name="Arrival").get_by_label("Name", exact=True)
    name.fill("At the")
    expect(case).to_contain_text("At the")
    page.keyboard.type(" door\n")  # The field keeps the focus, and Enter does not import.
    expect(case).to_contain_text("At the door")
    page.get_by_role("checkbox", name="Triage").uncheck()
    expect(page.get_by_text("3 cases and 6 events")).to_be_visible()

    page.get_by_label("After the import").uncheck()
    press(page, "Import")
    follow(page, "Recipe")
    expect(page.get_by_role("listitem").filter(has_text="At the door")).to_contain_text("3 of 3 rows used")

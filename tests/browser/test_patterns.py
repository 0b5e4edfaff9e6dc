"""From claims files to evidence, as an admin and then a researcher would go."""

import re
import zipfile

from playwright.sync_api import expect

from mining.engines.synthetic.claims import synthetic_claims
from tests.browser import steps
from tests.browser.steps import follow, press


def test_a_case_crossover_study_from_files_to_timelines(site, page, new_page):
    steps.create_first_account(page, site)
    researcher = steps.invite(page, new_page, "researcher")
    follow(page, "Data")
    links = [
        "Upload claims (drug deliveries)",
        "Upload the diagnoses",
        "Add drug table",
        *["Add code list"] * 2,
    ]
    files = synthetic_claims(4000, deliveries_each=0, drugs=0, seed=1).files()
    for link, (name, (_, table)) in zip(links, files.items(), strict=True):
        follow(page, link)
        steps.send_file(page, name, table.write_csv())
        press(page, "Import")
        expect(page.get_by_role("cell", name=name)).to_be_visible()

    page = researcher
    follow(page, "Patterns")
    follow(page, "Study deliveries")
    outcome, exposure = (page.get_by_role("combobox", name=name) for name in ("Outcome", "Exposure"))
    outcome.fill("epilepsy")
    page.get_by_role("option", name="G40 Epilepsy").click()
    outcome.fill("status")
    outcome.press("Enter")
    expect(page.get_by_role("button", name="Remove G41")).to_be_visible()
    exposure.fill("antiepileptics")
    expect(page.get_by_role("option", name="N03A Anti")).to_be_visible()
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        exposure.press(key)
    page.get_by_text("Switches between generic and brand").click()
    page.get_by_label("Switches", exact=True).fill("1")
    page.get_by_label("Switches", exact=True).blur()
    expect(page.locator("#generated")).to_contain_text("form_switch")
    expect(page.locator("#generated")).to_contain_text("(n03a)")
    expect(page.get_by_role("status")).to_have_text("3,728 patients in the study")
    page.get_by_role("heading", level=1).click()
    steps.picture(page, "patterns-form")

    page.get_by_text("Your own rules, in ASP").click()
    page.get_by_label("Your rules").fill("a.\n:- suport(1).")
    press(page, "Run study")
    press(page, "Line 2")
    assert page.get_by_label("Your rules").evaluate("box => box.selectionStart") == 3
    page.get_by_label("Your rules").fill("")
    page.get_by_label("Add an example").select_option(label="One substance throughout")
    press(page, "Check rules")
    expect(page.get_by_text("The rules can be read")).to_be_visible()
    press(page, "Run study")
    strongest = page.get_by_text(": Levetiracetam 500 mg (brand → generic), odds ratio")
    expect(strongest).to_be_visible(timeout=steps.RUN_MS)
    steps.charts_drawn(page)
    steps.picture(page, "patterns-results")

    page.get_by_label("Containing").fill("lamotrigine")
    listed = page.locator(".rows a.pattern").first
    expect(listed).to_contain_text("Lamotrigine")
    page.get_by_label("Containing").fill("")
    expect(listed).to_contain_text("Levetiracetam 500")
    page.locator("#findings a.pattern").first.click()
    expect(page.get_by_role("heading", name="In other windows")).to_be_visible()
    steps.charts_drawn(page)
    expect(page.locator(".rows tbody tr").first.locator(".dot.match")).to_have_count(2)
    assert not re.search(r"S\d{6}", page.locator(".rows tbody").inner_text())
    steps.picture(page, "patterns-timelines")
    page.locator("a.case").first.click()
    expect(page.get_by_role("region", name="Patterns")).to_contain_text("Levetiracetam 500")
    page.locator("main").get_by_role("link", name="Patterns", exact=True).click()
    expect(page.get_by_role("heading", name="Before the outcome")).to_be_visible()
    page.locator("a.pattern").first.click()
    follow(page, "Flow")
    steps.charts_drawn(page)
    follow(page, "Exports and rules")
    with page.expect_download() as download:
        follow(page, "ASP bundle (zip)")
    assert "run.sh" in zipfile.ZipFile(download.value.path()).namelist()

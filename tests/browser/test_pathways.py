from playwright.sync_api import expect

from tests.browser.steps import RUN_MS, charts_drawn, follow, picture, press, sign_in_to_demo


def open_study(page, name):
    follow(page, "Pathways")
    follow(page, name)
    expect(page.get_by_role("navigation", name="Results")).to_be_visible(timeout=RUN_MS)


def test_a_physician_reads_a_pathway_and_makes_it_the_hospitals(page, demo_site):
    sign_in_to_demo(page, demo_site, "physician")
    open_study(page, "The heart-failure pathway in practice")
    drawing = page.get_by_role("group", name="Picture of the pathway")
    width = drawing.locator("svg").bounding_box()["width"]
    press(page, "Zoom in")
    assert drawing.locator("svg").bounding_box()["width"] > 1.2 * width
    press(page, "Zoom out")
    more, size = page.get_by_text("More to the side"), page.viewport_size
    expect(more).to_be_hidden()
    page.set_viewport_size({"width": 320, "height": 900})
    expect(more).to_be_visible()
    press(page, "Fit")
    expect(more).to_be_hidden()
    page.set_viewport_size({"width": 920, "height": 900})  # It fits only without the cards beside it.
    page.reload()
    expect(page.locator(".widened")).to_be_visible()
    expect(more).to_be_hidden()
    page.set_viewport_size(size)

    page.get_by_label("Detail").press("Home")
    expect(drawing).not_to_contain_text("Intensive care")
    page.get_by_label("Detail").press("End")
    page.get_by_label("Shade steps by").select_option("Wait before the step")
    expect(drawing).to_contain_text("since the step before")
    page.reload()
    expect(page.get_by_label("Shade steps by")).to_have_value("wait")
    page.get_by_role("button", name="Clinical assessment", exact=True).press("Enter")
    charts_drawn(page)
    picture(page, "pathway")
    page.locator("#panel a.case").first.click()
    expect(page.get_by_role("heading", name="Follows the usual pathway")).to_be_visible()

    follow(page, "Summary and events")
    follow(page, "On the pathway")
    follow(page, "All patients on this pathway")
    follow(page, "Where time goes")
    expect(page.get_by_text("of all time in the stay").first).to_be_visible()
    page.get_by_role("table").get_by_role("link").first.click()
    expect(page.locator("a.case").first).to_be_visible()
    follow(page, "Milestones")
    page.get_by_label("One step").select_option("Triage")
    page.get_by_label("The other step").select_option("Echocardiogram")
    expect(page.get_by_role("row", name="Triage before Echocardiogram")).to_be_visible()
    follow(page, "Compare groups")
    page.get_by_label("Divide patients by").select_option("site")
    expect(page.get_by_role("group", name="Differences found")).to_contain_text("Echocardiogram")

    page.get_by_role("navigation", name="Results").get_by_role("link", name="Pathway").click()
    follow(page, "Save as a hospital pathway")
    page.get_by_label("Name of the pathway").fill("As practised")
    press(page, "Save")
    follow(page, "Edit")
    page.get_by_role("button", name="BNP test → Echocardiogram, if ≥ 400").press("Enter")
    page.get_by_label("Only if the result of BNP test is").fill(">= 500")
    press(page, "Set guard")
    expect(page.get_by_role("alert").filter(has_text="stuck")).to_contain_text("BNP test (430)")
    expect(page.get_by_role("button", name="Publish version 2")).to_be_disabled()
    picture(page, "pathway-editor")
    press(page, "Undo")

    press(page, "Triage")
    page.get_by_label("New step").fill("Oxygen")
    press(page, "Add step")
    page.get_by_text("Add a time limit").click()
    page.get_by_label("This step").select_option("Oxygen")
    page.get_by_label("Of the end of").select_option("Triage")
    press(page, "Set time limit")
    press(page, "Publish version 2")
    expect(page.get_by_role("region", name="Versions")).to_contain_text("Oxygen within 1 h of Triage")
    with page.expect_download() as download:
        follow(page, "BPMN")
    assert 'name="Oxygen"' in download.value.path().read_text()


def test_a_frequent_deviation_is_adopted(page, demo_site):
    sign_in_to_demo(page, demo_site, "physician")
    open_study(page, "Deviations from the heart-failure protocol")
    follow(page, "Extra Dietitian after Lifestyle advice")
    page.locator("a.case").first.click()
    expect(page.get_by_role("row", name="◆ Dietitian")).to_be_visible()
    follow(page, "Deviations from the heart-failure protocol")
    page.get_by_role("row", name="Extra Dietitian").get_by_role("button", name="Adopt").click()
    expect(page.get_by_role("form", name="Publish")).to_contain_text("Step: Dietitian")
    page.on("dialog", lambda dialog: dialog.accept())
    press(page, "Discard draft")
    expect(page.get_by_role("link", name="Edit", exact=True)).to_be_visible()

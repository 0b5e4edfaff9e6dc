"""Each role does its job: the admin brings data and labels, the researcher studies, the physician reviews."""

from playwright.sync_api import expect

from mining.engines.logs.writing import log_table
from mining.engines.synthetic.planting import plant
from mining.engines.synthetic.surgery import surgical_log
from tests.browser import steps
from tests.browser.steps import follow, key, press


def test_from_flags_to_verdicts_to_accuracy(site, page, new_page):
    planted = plant(surgical_log(400, 5), 0.1, 5)
    steps.create_first_account(page, site)
    researcher, physician = (steps.invite(page, new_page, role) for role in ("researcher", "physician"))
    steps.import_log(page, "ward.csv", log_table(planted.log, resource=True).write_csv())
    steps.run_study(researcher, "Anomaly study", "ward", share=2.5)
    follow(researcher, "Review")
    press(researcher, "Send these cases for review")

    follow(page, "Labels")
    follow(page, "Upload labels")
    rows = (f"{case},{int(it)}" for case, it in zip(planted.log.case_ids, planted.anomalous, strict=True))
    steps.send_file(page, "labels.csv", "\n".join(["case,anomalous", *rows]))
    expect(page.get_by_text("400 cases, 40 of them")).to_be_visible()
    press(page, "Import")
    follow(page, "New round")
    page.get_by_label("Flagged cases to draw", exact=True).fill("2")
    page.get_by_label("Unflagged cases to draw").fill("2")
    page.get_by_label("First account").uncheck()
    page.get_by_label("Test physician").check()
    press(page, "Draw the sample")

    follow(physician, "Home")
    follow(physician, "Label cases")
    press(physician, "Start")
    expect(physician.locator("#screen")).to_be_focused()
    physician.keyboard.type("unsure about ward 3")
    physician.wait_for_timeout(2000)  # Keys stay off for a moment after a sentence.
    expect(physician.locator("h1")).to_have_text("Case 1 of 4")
    for answer in "12U123":
        key(physician, answer)
        if physician.get_by_role("button", name="Finish", exact=True).count():
            break
    press(physician, "Finish")
    expect(physician.get_by_text("4 of 4 answered")).to_be_visible()

    follow(physician, "Home")
    follow(physician, "Review the next case")
    steps.charts_drawn(physician)
    steps.picture(physician, "review")
    first = physician.locator("h1").inner_text()
    physician.keyboard.type("nSeen by 3 colleagues\n")
    key(physician, "1")
    key(physician, "u")
    expect(physician.locator("h1")).to_have_text(first)
    expect(physician.get_by_label("Note")).to_have_value("Seen by 3 colleagues")
    for verdict in "12345" * 2:
        key(physician, verdict)
    follow(physician, "See the verdicts")
    expect(physician.get_by_text("Seen by 3 colleagues")).to_be_visible()

    follow(researcher, "Review")
    expect(researcher.get_by_text("0 of 10 cases")).to_be_visible()
    expect(researcher.get_by_text("Seen by 3 colleagues")).to_have_count(0)
    follow(researcher, "Accuracy")
    follow(researcher, "Annotations")
    steps.charts_drawn(researcher)
    steps.picture(researcher, "accuracy")
    proposed = researcher.get_by_label("Cases to flag").input_value()
    researcher.locator("[data-picks-into] .point").nth(2).click(force=True)
    expect(researcher.get_by_label("Cases to flag")).not_to_have_value(proposed)
    press(researcher, "Apply")
    expect(researcher.get_by_text("only the other half is counted")).to_be_visible()

    follow(researcher, "Report")
    with researcher.expect_download() as download:
        press(researcher, "Download as one file")
    saved = site.data.parent / "report.html"
    download.value.save_as(saved)
    offline = new_page(offline=True)
    offline.goto(saved.as_uri())
    steps.charts_drawn(offline)

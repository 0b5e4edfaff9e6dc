from playwright.sync_api import expect

from tests.browser.steps import sign_in_to_demo


def test_a_screen_that_was_left_clears_itself_once_the_session_is_over(demo_site, page):
    page.clock.install()
    sign_in_to_demo(page, demo_site)
    with page.expect_response("**/session/"):
        page.clock.fast_forward("31:00")
    # The server's clock says otherwise, as when another tab is in use.
    expect(page.get_by_role("heading", name="Demo hospital")).to_be_visible()
    page.context.clear_cookies(name="sessionid")
    page.clock.run_for("31:00")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()

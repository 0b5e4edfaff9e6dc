"""Real sites, and a page in the machine's Chromium that fails its test on any error in the console."""

import secrets

import pytest
from django.urls import reverse
from playwright.sync_api import expect, sync_playwright

from careweb.accounts.links import hash_secret
from tests.local.migrated import migrated_folder
from tests.local.sites import FEW_WORKERS, Site, required_program

# The headless shell is the same engine without the windows, and needs half the processor time.
BROWSERS = [
    "chromium-headless-shell",
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
]
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
NO_GPU = ["--disable-gpu", "--disable-software-rasterizer", "--in-process-gpu"]  # Emulating one is slow.
# A page lives too briefly for the optimising compilers to pay back their work.
NO_OPTIMISER = ["--js-flags=--single-threaded --no-turbofan --no-maglev --initial-old-space-size=1000"]
PATIENCE_MS = 60_000
NEW_LINK = """INSERT INTO accounts_link (purpose, token_hash, expires_at, email, roles)
    VALUES ('first_account', %s, now() + '1 hour', '', '{}')"""
REPORT_VIOLATIONS = """document.addEventListener("securitypolicyviolation", (event) =>
    console.error(`Content policy: ${event.violatedDirective} blocked ${event.blockedURI}`))"""


@pytest.fixture(scope="session")
def chromium():
    return required_program(*BROWSERS)


@pytest.fixture(scope="package")
def demo_site(chromium, tmp_path_factory):
    """One `up --demo` for all tests, which therefore must not undo what others rely on."""
    with Site(migrated_folder(tmp_path_factory), "--demo", program=FEW_WORKERS) as running:
        yield running


@pytest.fixture
def site(demo_site):
    """The same site, whose `first_account_link` now founds an empty hospital. A new site would take 20 s."""
    demo_site.sql("UPDATE accounts_user SET email = id || '@earlier.example' WHERE email ~ '@hospital'")
    token = secrets.token_urlsafe()
    demo_site.sql(NEW_LINK, hash_secret(token))
    demo_site.first_account_link = demo_site.url + reverse("first_account", args=[token])
    return demo_site


@pytest.fixture(scope="package")
def browser(chromium):
    """It ends with this package: while Playwright's event loop runs, Django refuses to touch the database."""
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE + NO_GPU + NO_OPTIMISER)
        yield browser
        browser.close()


@pytest.fixture
def console_errors():
    """A test that provokes an error, such as a 404, checks this list and then clears it."""
    return []


@pytest.fixture
def new_page(browser, console_errors):
    """Opens a page with cookies of its own, as for a second person. Takes Playwright's context options."""

    def note(message):
        if message.text.startswith("htmx:sendAbort"):
            # A newer filter aborts the request before it. htmx logs that in two lines, and it is no fault.
            assert console_errors.pop().startswith("htmx:afterRequest")
        elif message.type == "error":
            console_errors.append(f"{message.text} ({message.location['url']})")

    def open_page(**options):
        context = browser.new_context(**{"viewport": {"width": 1280, "height": 900}} | options)
        context.set_default_timeout(PATIENCE_MS)
        context.add_init_script(REPORT_VIOLATIONS)
        context.on("console", note)
        context.on("weberror", lambda failure: console_errors.append(str(failure.error)))
        return context.new_page()

    yield open_page
    try:
        for page in [page for context in browser.contexts for page in context.pages]:
            page.wait_for_timeout(1)  # Events arrive only during a call to the browser.
        assert console_errors == []
    finally:
        for context in browser.contexts:
            context.close()


@pytest.fixture
def page(new_page):
    return new_page()

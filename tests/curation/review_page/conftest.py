import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from review_browser import ReviewPage

expect.set_options(timeout=30_000)


# Playwright runs an event loop in this thread, so it must not outlive the module.
@pytest.fixture(scope="module")
def browser():
    """The system's Chromium, which can resolve no host name."""
    executable_path = shutil.which("chromium")
    if executable_path is None:
        pytest.skip("Expected `chromium` on PATH. On Debian, run: apt-get install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=executable_path, args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )


@pytest.fixture
def open_page(browser, tmp_path, monkeypatch):
    """A function that opens a page in a new tab of an offline profile. The working directory is `tmp_path`.

    The test fails if a page logs an error, or requests anything but its own file.
    """
    monkeypatch.chdir(tmp_path)
    context = browser.new_context(offline=True, viewport={"width": 1280, "height": 900})
    errors, requested_urls, page_urls = [], set(), set()
    context.on("weberror", lambda event: errors.append(event.error.stack))
    context.on("console", lambda message: errors.append(message.text))
    context.on("request", lambda request: requested_urls.add(request.url))

    def open_tab(path):
        page = ReviewPage(context.new_page(), path)
        page_urls.add(page.path.as_uri())
        return page

    yield open_tab
    context.close()
    assert errors == []
    assert requested_urls <= page_urls

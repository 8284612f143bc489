"""A real Chromium, which can reach only this machine."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from ad_assets_tests.servers import missing


@contextmanager
def chromium_page():
    found = shutil.which("chromium") or shutil.which("chromium-browser")
    program = found or missing("Chromium (apt-get install chromium)")
    only_loopback = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=only_loopback) as browser,
    ):
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.set_default_timeout(60_000)
        yield page

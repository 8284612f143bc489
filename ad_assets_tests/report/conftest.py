import pytest

from ad_assets_tests.browser import chromium_page
from ad_assets_tests.models.books import TUESDAY_EVENING


@pytest.fixture
def moment():
    return TUESDAY_EVENING


@pytest.fixture
def show(site):
    """Writes the report and opens it. No page may ask for anything but itself, or raise an error."""
    file, asked, errors = site.folder / "report.html", set(), []
    with chromium_page() as page:
        page.on("request", lambda request: asked.add(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))

        def opened(*options):
            site.cli("report", "--output", file, *options)
            page.goto(file.as_uri())
            return page

        yield opened
    assert (asked, errors) == ({file.as_uri()}, [])

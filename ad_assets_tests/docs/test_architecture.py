"""The page on the architecture names all that a sync and `status` really run."""

import inspect
import re
import sys
import threading
from pathlib import Path

import pytest

import ad_assets
from ad_assets.sandbox import World
from ad_assets_tests.docs.pages import DOCS
from ad_assets_tests.site import ONE_REPORT, ago

SOURCE = Path(ad_assets.__file__).parent
NAMED = {
    re.sub("^amazon/", "sources/amazon/", name)
    for name in re.findall(r"`([^`\n]+)`", (DOCS / "architecture.md").read_text("utf-8"))
}


@pytest.fixture
def world():
    return World(networks=1, profiles=1)


def files_and_classes(action):
    called = set()

    def note(frame, *_):
        called.add(frame.f_code)

    threading.setprofile(note)
    sys.setprofile(note)
    try:
        action()
    finally:
        sys.setprofile(None)
        threading.setprofile(None)
    found = set()
    for code in list(called):
        path = Path(code.co_filename)
        is_function = code.co_flags & inspect.CO_OPTIMIZED and not code.co_name.startswith("<")
        if is_function and path.is_relative_to(SOURCE) and "sandbox" not in path.parts:
            found |= {path.relative_to(SOURCE).as_posix(), *re.findall(r"^(_?[A-Z]\w*)\.", code.co_qualname)}
    return found


def test_every_file_that_it_names_exists():
    files = {name for name in NAMED if re.fullmatch(r"(engine|sources|lake|models|postgres|cli)/\S+\.py", name)}

    assert len(files) > 50
    assert [name for name in files if not (SOURCE / name).exists()] == []


@pytest.mark.soak
def test_it_names_every_file_and_class_that_runs(site, database):
    site.configure(days=2, amazon=ONE_REPORT, postgres={"url": "env:DATABASE_URL"}).cli("sync")
    site.change(start_date=ago(3))

    run = files_and_classes(lambda: (site.cli("sync", "amazon.sp_campaigns", "--from", ago(3)), site.cli("status")))

    assert {"engine/stages.py", "Publisher", "Survey"} <= run
    assert run - NAMED == set()

import os
import subprocess
import sys
import tomllib

import pytest

from ad_assets.cli.init import init
from ad_assets.cli.init.terminal import Terminal
from ad_assets.settings import Settings
from ad_assets.sources.registry import open_source, validate_section
from ad_assets_tests.packages import Packages

RADIO = """
from ad_assets.engine.source import Source, SourceSettings
from ad_assets.sources.plugin import Plugin

class RadioSettings(SourceSettings):
    stations: list[str]
    volume: int = 3

class Radio(Source):
    name, label, tables = "radio", "Radio", ()
    def policies(self, table): return ()
    def fetch(self, work, scratch): return ()
    def decode(self, table, manifest, payloads): return ()

def ask(interview, draft):
    draft.labels["fm-1"] = "The first"
    return {"stations": interview.ask("Stations", str.split)}

PLUGIN = Plugin(Radio, RadioSettings, ask)
"""


@pytest.fixture
def packages(tmp_path):
    with Packages(tmp_path / "packages") as installed:
        yield installed


def test_a_package_brings_its_section_with_the_usual_overrides_and_errors(site, packages):
    packages.add("radio_ads", "radio", RADIO)
    site.configure("adx")
    os.environ["AD_ASSETS_RADIO__VOLUME"] = "7"
    assert Settings.load().radio is None

    os.environ["AD_ASSETS_RADIO__STATIONS"] = '["a", "b"]'
    assert list(Settings.load().sections) == ["adx", "radio"]
    assert dict(site.project.groups["radio"].settings) == {"stations": ["a", "b"], "volume": 7}

    os.environ["AD_ASSETS_RADIO__STATIONS"] = "a, b"
    assert "Write lists as JSON" in site.cli("status", status=2).stderr

    del os.environ["AD_ASSETS_RADIO__STATIONS"]
    message = site.change(radio={"station": ["a"]}, start_date="soon").cli("status", status=2).stderr
    assert "radio.stations is required" in message
    assert "radio.station is not a setting. Did you mean stations" in message
    assert "start_date is malformed" in message


def test_a_section_that_the_settings_no_longer_have_opens_its_source(site, sandbox):
    section = validate_section("adx", sandbox.settings()["adx"])

    assert open_source("adx", section, site.configure().project.context).label == "AdX"


def test_a_section_without_its_package_says_so(site):
    message = site.configure(radio={"stations": []}).cli("status", status=2).stderr

    assert "radio is not a setting. Remove it, or install the package" in message


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import not_there", "fails with ModuleNotFoundError: No module named 'not_there'"),
        ("def", "fails with SyntaxError"),
        ("", "fails with AttributeError"),
        ("PLUGIN = 1", "is not an ad_assets.sources.plugin.Plugin"),
        (RADIO.replace("Plugin(Radio, RadioSettings", "Plugin(RadioSettings, Radio"), "where a subclass of Source"),
        (RADIO.replace("def decode", "def read"), "lacks decode"),
        (RADIO.replace('"radio"', '"wireless"'), "`name` is not radio"),
        (RADIO + "from ad_assets.sources.appsflyer.tables import GEO; Radio.tables = [GEO]", "begin with `radio.`"),
    ],
)
def test_a_broken_package_is_named_and_stops_only_those_who_use_it(site, packages, code, cause):
    packages.add("radio_ads", "radio", code)
    assert list(site.configure("adx").project.settings.sections) == ["adx"]

    message = site.change(radio={"stations": []}).cli("status", status=2).stderr
    assert "The source radio of the package radio_ads cannot be used" in message
    assert cause in message


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("adx", "the package ad_assets has a source of that name"),
        ("radio", "has a source of that name"),
        ("postgres", "the name of a setting"),
        ("ads", "the name of a schema"),
        ("my-ads", "lower-case letters and digits"),
    ],
)
def test_a_name_that_is_in_use_is_refused(site, packages, name, cause):
    packages.add("radio_ads", "radio", RADIO)
    packages.add("other_ads", name, RADIO)

    message = site.configure("adx").cli("status", status=2).stderr
    assert cause in message
    assert "the package other_ads" in message


def test_init_asks_a_packages_questions_and_passes_over_a_broken_one(site, sandbox, packages, monkeypatch, capsys):
    packages.add("radio_ads", "radio", RADIO)
    packages.add("broken_ads", "broken", "import not_there")
    os.environ["AD_ASSETS_ECB_URL"] = sandbox.settings()["ecb_url"]
    answers = {"Stations": "fm-1 fm-2"}
    monkeypatch.setattr(Terminal, "prompt", lambda _, question, default, hidden: answers.get(question, default))

    init({}, interactive=True, force=False, renew=False)

    text = site.settings_file.read_text()
    assert tomllib.loads(text)["radio"] == {"stations": ["fm-1", "fm-2"]}
    assert '"fm-1",  # The first' in text
    assert "warning: The source broken of the package broken_ads" in capsys.readouterr().err


def test_a_source_that_is_off_is_not_imported(site):
    site.configure("appsflyer")
    code = "import sys; from ad_assets.settings import Settings; Settings.load(); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()

    assert "ad_assets.sources.appsflyer.plugin" in modules
    assert {"ad_assets.sources.adx.plugin", "ad_assets.sources.amazon.plugin", "typer"}.isdisjoint(modules)

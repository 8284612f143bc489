import json
import os
import pty
import re
import select
import tomllib
from pathlib import Path

import pytest
import requests

from ad_assets.errors import BadUsage
from ad_assets.sandbox import SECRET_MARKER
from ad_assets.settings import Settings
from ad_assets.sources.interview import pick
from ad_assets_tests.site import ago

KEY, LOGIN, OTHER_LOGIN = "env:SANDBOX_ADX_KEY", "env:SANDBOX_AMAZON_LOGIN_1", "env:SANDBOX_AMAZON_LOGIN_2"


@pytest.fixture(autouse=True)
def newcomer(site, sandbox, monkeypatch):
    """Stands in an empty folder, with variables that lead to the sandbox."""
    monkeypatch.chdir(site.folder)
    lead_to_the_sandbox(sandbox)


def lead_to_the_sandbox(sandbox):
    offered = sandbox.settings()
    os.environ.update(
        AD_ASSETS_ECB_URL=offered["ecb_url"],
        AD_ASSETS_ADX__ENDPOINT=offered["adx"]["endpoint"],
        AD_ASSETS_ADX__POLL_SECONDS="0.02",
        AD_ASSETS_AMAZON__ENDPOINT=offered["amazon"]["endpoint"],
        AD_ASSETS_AMAZON__TOKEN_URL=offered["amazon"]["token_url"],
        AD_ASSETS_AMAZON__CONSENT_URL=sandbox.consent_url,
        AD_ASSETS_AMAZON__POLL_SECONDS="0.02",
    )


def written(site):
    return tomllib.loads(site.settings_file.read_text())


def forget_variables():
    for name in [name for name in os.environ if re.match("AD_ASSETS_(?!CONFIG)", name)]:
        del os.environ[name]


class Terminal:
    """`init` as a process of its own, on a real terminal."""

    def __init__(self, site, *arguments):
        self._end, theirs = pty.openpty()
        ends = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        plain = os.environ | {"TERM": "dumb"}
        self.process = site.start("init", *arguments, start_new_session=True, env=plain, **ends)
        os.close(theirs)
        self.screen, self._seen = "", 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._end)

    def expect(self, pattern):
        while not (match := re.compile(pattern).search(self.screen, self._seen)):
            assert select.select([self._end], [], [], 120)[0], f"no {pattern} in {self.screen}"
            try:
                self.screen += os.read(self._end, 65536).decode()
            except OSError:
                pytest.fail(f"it ended without {pattern}: {self.screen}")
        self._seen = match.end()
        return match[0]

    def answer(self, question, text=""):
        self.expect(rf"{question}[^\n]*: ")
        os.write(self._end, f"{text}\n".encode())

    def consent(self):
        """The address on which the browser lands."""
        self.answer("Return URLs")
        address = self.expect(r"http://127\S+(?=\s)")
        return requests.get(address, allow_redirects=False, timeout=60).headers["Location"]

    def name_client(self, client_id, secret):
        self.answer("Client ID", client_id)
        self.answer("Client secret", secret)


def test_flags_alone_give_settings_that_work_in_another_shell(site, sandbox, database):
    sandbox.deliver_history(ago(3), ago(0))
    result = site.cli(
        *("init", "--adx-key", KEY, "--appsflyer", sandbox.settings()["appsflyer"]["source"]),
        *("--amazon-login", LOGIN, "--amazon-login", OTHER_LOGIN, "--report", "sp_campaigns"),
        *("--snapshot", "none", "--start-date", ago(3), "--postgres", "env:DATABASE_URL"),
    )
    forget_variables()
    site.settings = written(site)
    site.cli("doctor")
    site.fetch("adx", "amazon")
    site.assert_true("adx.revenue")
    site.assert_true("amazon.sp_campaigns")
    assert SECRET_MARKER not in site.settings_file.read_text() + result.output
    assert database not in site.settings_file.read_text() + result.output


def test_defaults_come_from_the_accounts_and_keep_the_file_short(site, world):
    berlin = world.networks[1]
    berlin.name = 'Berlin\n[postgres]\nurl = "env:X" \x1b[2J'
    site.cli("init", "--adx-key", KEY, "--network", berlin.code)
    settings = written(site)
    assert settings.keys() == {"start_date", "lake", "currency", "ecb_url", "adx"}
    assert (settings["currency"], settings["adx"]["network_codes"]) == ("EUR", [berlin.code])
    assert f'"{berlin.code}",  # Berlin' in site.settings_file.read_text()


def test_a_currency_without_a_rate_is_named(site, world):
    assert "warning" not in site.cli("init", "--adx-key", KEY, "--currency", "USD").stderr

    world.networks[1].currency = "VND"
    warning = site.cli("init", "--adx-key", KEY, "--currency", "USD", "--force").stderr.partition("warning")[2]
    assert "VND" in warning
    assert "fx_rates" in warning


def test_choices_for_one_profile_leave_the_others_alone(site, world):
    us, de, jp = (profile.id for profile in world.profiles[:3])
    site.cli(
        *("init", "--amazon-login", LOGIN, "--profile", us, "--profile", de, "--report", "s?_campaigns"),
        *("--report", f"{de}=default", "--snapshot", f"{de}=ads,targets"),
    )
    amazon = written(site)["amazon"]
    assert amazon["reports"] == ["sp_campaigns", "sb_campaigns", "sd_campaigns", "st_campaigns"]
    assert "snapshots" not in amazon
    assert amazon["profiles"] == {us: {}, de: {"reports": ["default"], "snapshots": ["ads", "targets"]}}
    assert Settings.load().amazon.of_profile(jp) is None


@pytest.mark.parametrize("named", [True, False])
def test_a_profile_that_comes_later_is_fetched_unless_profiles_were_named(site, world, named):
    advertiser = world.add_advertiser()
    site.cli("init", "--amazon-login", LOGIN, *["--profile", advertiser.id] * named)

    amazon = Settings.load().amazon
    assert amazon.of_profile(advertiser.id)
    assert (amazon.of_profile("123") is None) == named


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ([], "--adx-key, --appsflyer or --amazon-login"),
        (["--amazon-login", "new"], "--amazon-login"),
        (["--amazon-login", LOGIN, "--network", "1"], "--adx-key"),
        (["--amazon-login", LOGIN, "--report", "sp_campains"], "--report: sp_campains"),
        (["--amazon-login", LOGIN, "--snapshot", "99=ads"], "--snapshot: 99"),
        (["--amazon-login", LOGIN, "--profile", "1234567"], "--profile: 1234567"),
        (["--adx-key", KEY, "--network", "none"], "--network"),
        (["--adx-key", KEY, "--report", "all"], "--amazon-login"),
        (["--adx-key", KEY, "--start-date", "2999-01-01"], "--start-date"),
        (["--adx-key", KEY, "--start-date", "1999-01-01"], "--start-date"),
        (["--adx-key", KEY, "--currency", "euros"], "--currency"),
        (["--adx-key", KEY, "--lake", "gs://bucket"], "--lake"),
        (["--adx-key", KEY, "--postgres", f"postgresql://me:{SECRET_MARKER}@127.0.0.1:1/db"], "--postgres"),
        (["--amazon-login", json.dumps({"refresh_token": SECRET_MARKER * 50})], "--amazon-login"),
    ],
)
def test_a_missing_or_bad_answer_names_its_flag_and_repeats_no_secret(site, arguments, named):
    result = site.cli("init", *arguments, status=2)
    assert named in result.stderr
    assert SECRET_MARKER not in result.output
    assert not site.settings_file.exists()


def test_credentials_that_fail_write_nothing(site, sandbox, world):
    sandbox.behaviour.dead_logins.add(world.logins[0].client_id)
    assert "refresh token" in site.cli("init", "--amazon-login", LOGIN, status=1).stderr
    sandbox.behaviour.unknown_networks |= {network.code for network in world.networks}
    assert "iam.gserviceaccount.com" in site.cli("init", "--adx-key", KEY, status=1).stderr
    assert "does not exist" in site.cli("init", "--appsflyer", "nowhere", status=1).stderr
    assert not site.settings_file.exists()


def test_settings_are_replaced_only_by_force(site):
    site.settings_file.write_text("# mine")
    assert "--force" in site.cli("init", "--adx-key", KEY, status=2).stderr
    assert site.settings_file.read_text() == "# mine"
    site.cli("init", "--adx-key", KEY, "--force")
    assert written(site)["adx"]["credentials"] == KEY
    assert (site.folder / "ad_assets.toml.old").read_text() == "# mine"


def test_paths_typed_elsewhere_still_lead_to_the_same_place(site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("key.json").write_text(os.environ["SANDBOX_ADX_KEY"])
    Path("empty").mkdir()
    assert "is empty" in site.cli("init", "--adx-key", "key.json", "--appsflyer", "empty").stderr
    forget_variables()
    settings = Settings.load()
    assert settings.adx.credentials == f"file:{tmp_path / 'key.json'}"
    assert settings.appsflyer.location == str(tmp_path / "empty")


def test_lists_are_picked_by_name_pattern_number_and_range():
    names = ["sp_a", "sp_b", "sb_a", "sd_a"]
    assert pick("4, SP_B", names) == ["sp_b", "sd_a"]
    assert pick("sp_* 2-3", names) == ["sp_a", "sp_b", "sb_a"]
    for wrong in ("0", "5", "3-5", "3-2", "sp"):
        with pytest.raises(BadUsage):
            pick(wrong, names)


@pytest.mark.real_clock
def test_consent_survives_mistakes_and_saves_a_private_login_that_works(site, world):
    client, german = world.logins[0], world.profiles[1].id
    with Terminal(site) as terminal:
        terminal.answer("skips AdX")
        terminal.answer("skips AppsFlyer")
        terminal.answer("skips Amazon", "new")
        terminal.name_client(client.client_id, "mistyped")
        terminal.answer("its code", terminal.consent())
        terminal.expect("Check its client_id and client_secret")
        terminal.name_client(client.client_id, client.client_secret)
        landed = terminal.consent()
        for pasted, complaint in [
            (landed + "x", "`state` differs"),
            (re.sub("&state=.*", "", landed), "`state` differs"),
            ("https://amazon.com/?error=access_denied", "no consent: access_denied"),
            ("ANstaleCode", "used or too old"),
        ]:
            terminal.answer("its code", pasted)
            terminal.expect(complaint)
        terminal.answer("its code", landed)
        terminal.answer("File to save", "secrets/amazon.json")
        terminal.answer("Another login")
        terminal.answer("Profiles to fetch")
        terminal.answer("Reports for all", "1-2")
        terminal.answer("Snapshots for all", "none")
        terminal.answer("treat apart", german)
        terminal.answer("Its reports")
        terminal.answer("Its snapshots", "campaigns")
        for question in ("treat apart", "First day", "Currency", "Lake", "skips Postgres", "skips it"):
            terminal.answer(question)
        terminal.expect("keeps it up to date")
        assert terminal.process.wait(120) == 0
    assert SECRET_MARKER not in terminal.screen
    assert Path("secrets/amazon.json").stat().st_mode & 0o777 == 0o600
    amazon = written(site)["amazon"]
    assert (amazon["reports"], amazon["snapshots"]) == (["sp_campaigns", "sp_ad_groups"], [])
    assert amazon["profiles"] == {german: {"snapshots": ["campaigns"]}}
    forget_variables()
    assert "1 in NA, 1 in EU, 1 in FE" in site.cli("doctor").stdout


@pytest.mark.real_clock
def test_a_token_that_is_not_saved_is_shown_once_and_reaches_no_file(site, world):
    client = world.logins[0]
    answers = ("--profile", "all", "--report", "default", "--snapshot", "all", "--lake", "lake")
    with Terminal(site, "--amazon-login", "new", *answers) as terminal:
        terminal.name_client(client.client_id, client.client_secret)
        terminal.answer("its code", re.search("code=([^&]+)", terminal.consent())[1])
        terminal.answer("File to save")
        shown = json.loads(terminal.expect(r"\{.*\}"))
        for question in ("Where you will keep", "First day", "Currency", "skips Postgres", "skips it"):
            terminal.answer(question)
        terminal.expect("keeps it up to date")
    assert terminal.screen.count(SECRET_MARKER) == 1
    assert not any(SECRET_MARKER.encode() in path.read_bytes() for path in site.folder.rglob("*") if path.is_file())
    forget_variables()
    os.environ["AMAZON_ADS"] = json.dumps(shown | {"client_secret": client.client_secret})
    site.cli("doctor")


@pytest.mark.real_clock
def test_a_dead_login_is_renewed_without_touching_the_settings(site, sandbox, world):
    del os.environ["AD_ASSETS_ADX__ENDPOINT"], os.environ["AD_ASSETS_ADX__POLL_SECONDS"]
    Path("login.json").write_text(os.environ["SANDBOX_AMAZON_LOGIN_1"])
    before = site.configure(amazon={"logins": ["file:login.json"]}).settings_file.read_text()
    sandbox.behaviour.dead_logins.add(world.logins[0].client_id)
    site.cli("doctor", status=1)
    with Terminal(site) as terminal:
        terminal.answer("`keep` it", "renew")
        terminal.answer("its code", terminal.consent())
        terminal.answer("Save it in")
        terminal.expect("only you can read")
    site.cli("doctor")
    assert site.settings_file.read_text() == before
    assert Path("login.json").stat().st_mode & 0o777 == 0o600

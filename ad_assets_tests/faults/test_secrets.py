"""Marked secrets, every error path, and a search of all that we write."""

import gzip
import json
import os
import re

import pytest

from ad_assets.errors import Problem
from ad_assets.orchestration.alerts import tell_days, tell_failures
from ad_assets.sandbox import SECRET_MARKER, WEBHOOK_VARIABLE
from ad_assets_tests.faults.rounds import soak
from ad_assets_tests.servers import POSTGRES_PASSWORD

SIGNED_ASSERTION = r"eyJ[\w-]{20,}\.eyJ"  # it buys a token from Google for an hour


def assert_nothing_leaks(scene, *outputs):
    """Searches the lake, Dagster's home with its event log, the alerts and the commands' output."""
    site = scene.site.change(alerts={"webhook": f"env:{WEBHOOK_VARIABLE}"})
    with site.instance() as instance:
        tell_failures(site.project, instance)
        tell_days(site.project, instance)
        events = [str(entry) for run in instance.get_runs() for entry in instance.all_logs(run.run_id)]
    texts = {"output": "".join(outputs), "events": "".join(events), "alerts": str(scene.sandbox.messages)}
    for path in filter(os.path.isfile, site.folder.rglob("*")):
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        texts[path] = content.decode("latin-1")
    key_line = re.escape(scene.sandbox.private_key.splitlines()[2])
    secret = re.compile("|".join([SECRET_MARKER, POSTGRES_PASSWORD, SIGNED_ASSERTION, key_line]))
    leaks = {
        place: text[max(0, found.start() - 150) : found.end()]
        for place, text in texts.items()
        if (found := secret.search(text))
    }
    assert not leaks


@pytest.mark.parametrize(
    ("routes", "fault"),
    [
        (("adx.token", "amazon.token"), {"effect": "echo", "status": 400}),
        (("adx.rows", "amazon.*.create", "amazon.portfolios"), {"effect": "echo", "status": 403}),
        *(
            soak(routes, fault)
            for routes in [
                ("adx.token", "amazon.token"),
                ("adx.networks.get", "amazon.profiles"),
                ("adx.reports.*", "amazon.*.create"),
                ("adx.runs.get", "amazon.*.status"),
                ("adx.rows", "amazon.*.download"),
            ]
            for fault in [*({"effect": "echo", "status": s} for s in (401, 404, 500)), {"effect": "drop"}]
        ),
    ],
    ids=str,
)
def test_vendors_that_quote_the_request_leak_nothing(scene, start, routes, fault):
    scene.begin("adx", "amazon", adx={"poll_seconds": 0.002}, amazon={"poll_seconds": 0.002})
    for route in routes:
        scene.sandbox.inject(route, **fault)
    said = start("sync").expect(1)
    assert_nothing_leaks(scene, said, scene.site.cli("status").output)
    assert scene.sandbox.messages


def spoil_json(text):
    return text[:-1]


def spoil_key(text):
    return text.replace("BEGIN", "BEGUN").replace("client_secret", "client_secrets")


@pytest.mark.parametrize("spoil", [spoil_json, soak(spoil_key), soak(json.dumps)])
def test_malformed_credentials_are_not_quoted(scene, start, spoil):
    scene.begin("adx", "amazon")
    os.environ |= {name: spoil(value) for name, value in scene.sandbox.environment.items() if name != WEBHOOK_VARIABLE}
    assert_nothing_leaks(scene, start("sync").expect(1), start("doctor").expect(1))


@pytest.mark.soak
@pytest.mark.parametrize("password", [SECRET_MARKER, f"x@{SECRET_MARKER}", f"%zz{SECRET_MARKER}"])
def test_a_wrong_or_unescaped_postgres_password_is_not_quoted(scene, start, database, password):
    scene.begin("adx")
    # `hostaddr` keeps the connection on loopback, whatever the malformed URL makes of the host.
    os.environ["DATABASE_URL"] = database.replace(POSTGRES_PASSWORD, password) + "?hostaddr=127.0.0.1"
    assert_nothing_leaks(scene, start("sync").expect(1), start("doctor").expect(1))


@pytest.mark.soak
def test_a_failing_webhook_is_not_quoted(scene, start):
    scene.begin("adx").sandbox.inject("adx.rows", status=400)
    said = start("sync").expect(1)
    scene.sandbox.inject("webhook", effect="drop", times=1)
    with pytest.raises(Problem) as failure:
        assert_nothing_leaks(scene)
    assert_nothing_leaks(scene, said, str(failure.value))


@pytest.mark.soak
def test_a_sound_run_and_its_report_leak_nothing(scene, start):
    scene.begin()
    commands = [["sync"], ["doctor"], ["rebuild"], ["report", "--output", scene.site.folder / "report.html"]]
    assert_nothing_leaks(scene, *(start(*command).expect(0) for command in commands))

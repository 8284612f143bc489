import os
from importlib import import_module

import pytest

from ad_assets.credentials import Credentials, scrub
from ad_assets.errors import Problem
from ad_assets.orchestration.resources import dagster_aws_client


@pytest.fixture
def credentials(tmp_path, s3_server):
    return Credentials(tmp_path, lambda: dagster_aws_client("secretsmanager", endpoint_url=s3_server.url))


@pytest.mark.parametrize("stored", ["kept as text\n", b"kept as bytes"])
def test_aws_secret_is_resolved_and_from_then_on_masked(credentials, s3_server, stored):
    secret = credentials.text(s3_server.new_secret(stored))
    assert secret == ("kept as text" if isinstance(stored, str) else "kept as bytes")
    assert scrub(f"sent {secret}.") == "sent ***."


def test_a_vendors_token_is_masked_though_it_was_never_read():
    for client in ("amazon.api.transport", "adx.client"):
        import_module(f"ad_assets.sources.{client}")
    assert scrub("got Atza|one, 'Atzr%7Ctwo' and ya29.three for Atzenbrugg") == "got *** '***' and *** for Atzenbrugg"


def test_aws_secret_may_be_named_by_its_arn(credentials, s3_server):
    name = s3_server.new_secret("by arn").removeprefix("aws-secret:")
    arn = s3_server.client("secretsmanager").describe_secret(SecretId=name)["ARN"]
    assert credentials.text(f"aws-secret:{arn}") == "by arn"


@pytest.mark.parametrize("reference", ["aws-secret:absent", "env:ABSENT", "file:absent.json"])
def test_missing_secret_is_named(credentials, reference):
    with pytest.raises(Problem, match=f"{reference} is missing"):
        credentials.text(reference)


def test_without_a_region_the_cure_names_the_variable(credentials):
    del os.environ["AWS_DEFAULT_REGION"]
    with pytest.raises(Problem, match="AWS_DEFAULT_REGION"):
        credentials.text("aws-secret:any")


@pytest.mark.parametrize("content", ["hidden", '["hidden"]', '{"key": ["hidden"]}', '{"other": "hidden"}'])
def test_secret_of_the_wrong_form_is_explained_without_its_content(credentials, tmp_path, content):
    (tmp_path / "secret").write_text(content)
    with pytest.raises(Problem, match=r"file:secret.* key") as raised:
        credentials.fields("file:secret", "key")
    assert "hidden" not in str(raised.value)

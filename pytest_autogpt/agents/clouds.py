"""Reaching a model through Amazon Bedrock, Google's Vertex AI or Microsoft Foundry.

A cloud login can do far more than call a model, so an agent gets one only where that cloud is its provider.
"""

import configparser
import io
import os
import re
import shlex
import shutil
from pathlib import Path

from pytest_autogpt.agents.reach import Reach
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.runtime.providers import Provider

_LABEL = re.compile(r"[a-z0-9-]{1,63}")
_VERTEX_REGION = re.compile(r"CLOUD_ML_REGION|(GOOGLE_|VERTEX_)\w*(LOCATION|REGION)\w*")
_AWS_SETTINGS = ("AWS_REGION", "AWS_DEFAULT_REGION", "AWS_ENDPOINT_URL*", "AWS_CA_BUNDLE", "AWS_BEARER_TOKEN_BEDROCK")
_AWS_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_AWS_ROLE = ("AWS_ROLE_ARN", "AWS_ROLE_SESSION_NAME", "AWS_WEB_IDENTITY_TOKEN_FILE")


def add_bedrock(reach: Reach, *, profile: str = "", region: str = "") -> None:
    env = reach.env
    profile = profile or env.get("AWS_PROFILE") or "default"
    config = _sections(env.get("AWS_CONFIG_FILE") or Path.home() / ".aws/config")
    settings = config.get(f"profile {profile}") or config.get(profile, {})
    region = region or env.get("AWS_REGION") or env.get("AWS_DEFAULT_REGION") or settings.get("region") or "us-east-1"
    hosts = ["sts.amazonaws.com"]
    for name in _labels(region, env.get("ANTHROPIC_SMALL_FAST_MODEL_AWS_REGION", "")):
        hosts += [f"{service}.{name}.amazonaws.com" for service in ("bedrock-runtime", "bedrock", "sts")]
        hosts.append(f"bedrock-mantle.{name}.api.aws")
    reach.add(Provider(_AWS_SETTINGS, tuple(hosts)))
    if env.get("AWS_BEARER_TOKEN_BEDROCK"):
        return
    if env.get("AWS_ACCESS_KEY_ID") or env.get("AWS_WEB_IDENTITY_TOKEN_FILE"):
        reach.pass_on([*_AWS_KEYS, *_AWS_ROLE])
    else:
        _lend_aws_profile(reach, profile, settings | {"region": region})


def add_vertex(reach: Reach, *, location: str = "") -> None:
    env = reach.env
    regions = [value for name, value in env.items() if _VERTEX_REGION.fullmatch(name)]
    hosts = [
        "aiplatform.googleapis.com",
        "oauth2.googleapis.com",
        "sts.googleapis.com",
        "iamcredentials.googleapis.com",
    ]
    for region in _labels("us-east5", "us-central1", location, *regions):
        hosts += [f"{region}-aiplatform.googleapis.com", f"aiplatform.{region}.rep.googleapis.com"]
    variables = (
        "CLOUD_ML_*",
        "VERTEX_*",
        "GOOGLE_CLOUD_*",
        "GOOGLE_VERTEX_*",
        "GCLOUD_PROJECT",
        "GOOGLE_APPLICATION_CREDENTIALS",
    )
    reach.add(Provider(variables, tuple(hosts)))
    # Google's refresh tokens can be used again, so the file is only ever read.
    usual = Path(env.get("CLOUDSDK_CONFIG") or Path.home() / ".config/gcloud", "application_default_credentials.json")
    if not env.get("GOOGLE_APPLICATION_CREDENTIALS") and usual.is_file():
        reach.set({"GOOGLE_APPLICATION_CREDENTIALS": str(usual)})


def add_foundry(reach: Reach, *, resource: str = "") -> None:
    env = reach.env
    hosts = ["login.microsoftonline.com"]
    for name in _labels(resource, env.get("ANTHROPIC_FOUNDRY_RESOURCE", ""), env.get("AZURE_RESOURCE_NAME", "")):
        hosts += [f"{name}.{domain}.azure.com" for domain in ("services.ai", "openai", "cognitiveservices")]
    variables = (
        "AZURE_API_KEY",
        "AZURE_RESOURCE_NAME",
        "AZURE_TENANT_ID",
        "AZURE_CLIENT_*",
        "AZURE_FEDERATED_TOKEN_FILE",
    )
    reach.add(Provider(variables, tuple(hosts)))


def _lend_aws_profile(reach: Reach, profile: str, settings: dict[str, str]) -> None:
    """Lend the keys of one profile. Single sign-on and roles need the AWS command, which gives theirs from outside."""
    stored = _sections(reach.env.get("AWS_SHARED_CREDENTIALS_FILE") or Path.home() / ".aws/credentials")
    given = settings | stored.get(profile, {})
    lent = {key: value for key, value in given.items() if key.upper() in (*_AWS_KEYS, "REGION")}
    if "credential_process" in given:
        lent["credential_process"] = reach.helper_command(given["credential_process"])
    elif len(given) > len(lent) and "aws_access_key_id" not in given and (aws := shutil.which("aws")):
        export = [aws, "configure", "export-credentials", "--profile", profile, "--format", "process"]
        lent["credential_process"] = reach.helper_command(shlex.join(export))
    parser = configparser.RawConfigParser()
    section = "default" if profile == "default" else f"profile {profile}"
    parser.read_dict({section: lent})
    text = io.StringIO()
    parser.write(text)
    file = reach.write_login(reach.folder / "aws-config", text.getvalue())
    reach.set({"AWS_CONFIG_FILE": str(file), "AWS_SHARED_CREDENTIALS_FILE": os.devnull, "AWS_PROFILE": profile})


def _sections(file: str | Path) -> dict[str, dict[str, str]]:
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read(file, "utf-8-sig")
    except (configparser.Error, UnicodeDecodeError):
        # The error would quote a line, which may hold a key.
        raise AutogptError(f"{file} holds your AWS profiles, but cannot be read. Correct it.") from None
    return {name: dict(parser[name]) for name in parser.sections()}


def _labels(*candidates: str) -> list[str]:
    """Return those that can be one part of a host's name."""
    return [label for label in dict.fromkeys(map(str.lower, candidates)) if _LABEL.fullmatch(label)]

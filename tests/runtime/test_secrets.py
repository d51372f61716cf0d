import pytest

from pytest_autogpt.runtime.secrets import Secrets


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("GITHUB_TOKEN", "made-up-1", "made-up-1"),
        ("SHOP_DB", "postgres://me:made%2Dup@db/shop", "made-up"),
        ("ANTHROPIC_CUSTOM_HEADERS", "X-Key: made-up-0123456789", "made-up-0123456789"),
        ("SHOP_THING", "a9f8-made-up-0123456", "a9f8-made-up-0123456"),
        ("SIGNING_KEY", "first-made-up-line\nsecond-made-up-line", "second-made-up-line"),
    ],
)
def test_secret_is_masked(name, value, secret):
    assert Secrets.among({name: value}).mask_text(f"is {secret}.") == f"is [masked:{name}]."


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("POSTGRES_PASSWORD", "postgres"),
        ("MAX_THINKING_TOKENS", "10000000"),
        ("ANTHROPIC_MODEL", "claude-sonnet-4-5-20250929"),
        ("PWD", "/"),
        ("SHOP_DATA", "/srv/shop/data/of/2020"),
    ],
)
def test_what_would_garble_other_text_is_left(name, value):
    assert Secrets.among({name: value}).mask_text(value) == value


def test_login_file_gives_its_tokens_and_not_its_other_settings():
    secrets = Secrets.in_login('{"a": {"refresh": "made-up-1", "accessToken": "made-up-2"}, "model": "gpt-4.1-mini"}')
    assert secrets.mask_text("made-up-1 made-up-2 gpt-4.1-mini") == "[masked:login] [masked:login] gpt-4.1-mini"


def test_patch_keeps_what_the_project_itself_holds():
    secrets = Secrets.among({"A_KEY": "made-up-1", "B_KEY": "made-up-2"})
    patch = b"+made-up-1\n made-up-2\n"
    masked = secrets.mask_patch(patch, lambda text: text == b"made-up-2")
    assert b"made-up-1" not in masked
    assert masked.endswith(b"\n made-up-2\n")
    assert secrets.restore_patch(masked) == patch

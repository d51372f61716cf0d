"""Every key of a setting is made from the tags on the config's fields."""

from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Annotated, get_args, get_type_hints

import pytest

from pytest_autogpt.agents.dry import Noop
from pytest_autogpt.core.config import Bench, Config
from pytest_autogpt.core.tags import Tag, settings_of, tagged
from pytest_autogpt.store import identity


def test_field_with_no_tag_is_refused():
    with pytest.raises(TypeError, match=r"Grown\.retries has no tag"):

        @tagged
        @dataclass(frozen=True, kw_only=True)
        class Grown(Bench):
            retries: int = 0


def test_every_table_of_the_config_is_tagged():
    tables = []
    for hint in get_type_hints(Config).values():
        tables += [kind for kind in (hint, *get_args(hint)) if is_dataclass(kind)]
    assert len(tables) == len(fields(Config))
    for table in tables:
        assert tagged(table) is table


def test_new_field_reaches_the_keys_of_its_tags_and_no_others():
    @tagged
    @dataclass(frozen=True, kw_only=True)
    class Grown(Bench):
        retries: Annotated[int, Tag.ATTEMPT, Tag.VERDICT] = 0

    usual = Grown()
    changed = Grown(retries=1)
    assert identity.attempt_settings(usual, Noop()) != identity.attempt_settings(changed, Noop())
    assert identity.grading_by(usual).differences(identity.grading_by(changed)) == ["retries"]
    assert identity.test_conditions(usual, "") == identity.test_conditions(changed, "")


def test_key_holds_the_resolved_value_however_it_is_written():
    assert settings_of(Bench(), Tag.ATTEMPT)["timeout"] == 1800
    as_integer = identity.test_conditions(replace(Bench(), test_timeout=60), "")
    assert as_integer == identity.test_conditions(replace(Bench(), test_timeout=60.0), "")

"""The modules that stand in for ``.autogpt/config.toml`` when pytest collects it."""

"""Records, keys, the config and errors: what every other layer shares."""

"""Finding the checks that a project already has, for ``autogpt init``. Real fixes then decide which are kept."""

"""Trees of files from plain text, and back."""

from pathlib import Path

from pytest_autogpt.core.trees import SYMLINK, File


def tree_of(texts):
    """A Path makes a link to it."""
    return {
        path: File(bytes(text), SYMLINK) if isinstance(text, Path) else File(text.encode())
        for path, text in texts.items()
    }


def texts_of(tree):
    return {path: file.text for path, file in tree.items()}

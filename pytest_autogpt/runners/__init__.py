"""Test runners. Each knows its own files, arguments, report format and settings."""

"""Errors that are shown to the user as a message, without a traceback."""


class AutogptError(Exception):
    """A problem that the user can fix. The message names the cause and the fix."""


class SetupError(AutogptError):
    """A snapshot could not be made ready: its dependencies, its build or ``setup_cmd`` failed."""

    def __init__(self, message: str, log: str = "", refusal: str = "") -> None:
        super().__init__(message)
        self.log = log
        self.refusal = refusal
        """What the seal refused it and how to allow that, if anything."""


class OfflineError(SetupError):
    """The package index could not be reached."""


class AddOnError(AutogptError):
    """A hook, server, sub-agent or plugin did not start. No more is spent, since the set-up is not the team's."""

"""Failures that end a command with a message and an exit status, and no traceback."""


class BuildError(Exception):
    """The command was understood, and could not be done.

    Each of `details` is shown on a line of its own under the message.
    """

    status = 1

    def __init__(self, message: str, *details: str, hint: str | None = None) -> None:
        super().__init__(message)
        self.details = details
        self.hint = hint


class UsageError(BuildError):
    """The arguments or the project's set-up are wrong."""

    status = 2

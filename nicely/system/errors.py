"""A command can fail in three ways. Each has one exception class and one exit code."""

UPGRADE = "pip install --upgrade nicely-sessions"


class NicelyError(Exception):
    """A NicelyError is shown to the user as a message and, where one exists, a command to run."""

    exit_code: int

    def __init__(self, code: str, message: str, fix: str | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.fix = fix

    def as_json(self) -> dict[str, str | None]:
        return {"code": self.code, "message": self.message, "fix": self.fix}


class Denied(NicelyError):
    """The check was made, and the answer is no."""

    exit_code = 1


class UsageError(NicelyError):
    """The command line asks for something that makes no sense here."""

    exit_code = 2


class Unavailable(NicelyError):
    """A check or a publication could not be made. It is no evidence for or against a round."""

    exit_code = 3

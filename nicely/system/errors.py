"""The three ways in which a command ends without holding. Each is one exit code."""

UPGRADE = "pip install --upgrade nicely-sessions"


class NicelyError(Exception):
    """A failure that is shown to the user as a message and, where one exists, a command to run."""

    exit_code: int

    def __init__(self, code: str, message: str, fix: str | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.fix = fix

    def as_json(self) -> dict[str, str | None]:
        return {"code": self.code, "message": self.message, "fix": self.fix}


class Denied(NicelyError):
    """Checked, and the answer is no."""

    exit_code = 1


class UsageError(NicelyError):
    """The command line asks for something that makes no sense here."""

    exit_code = 2


class Unavailable(NicelyError):
    """Could not check, or could not publish. Never evidence for or against a round."""

    exit_code = 3

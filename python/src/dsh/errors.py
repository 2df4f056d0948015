"""What the package raises."""

from .records import Result


class Error(Exception):
    """The base of this package's exceptions."""


class ProcessError(Error):
    """dsh could not be started, or has ended. The message has the end of its stderr."""

    def __init__(self, message: str, returncode: int | None = None, stderr: str = "") -> None:
        super().__init__(f"{message}\n{stderr}".strip())
        self.returncode = returncode
        self.stderr = stderr


class RequestError(Error):
    """dsh refused a request. `code` is such as "not_found", "locked" or "invalid"."""

    def __init__(self, message: str, code: str = "failed") -> None:
        super().__init__(message)
        self.code = code


class TurnError(Error):
    """A turn failed, as when the model cannot be reached. The session can go on."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return self.result.reason or "the turn failed"

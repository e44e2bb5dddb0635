"""The one exception that commands show as a line instead of a traceback."""

from typing import Any


class InputError(ValueError):
    """Something that the user gave cannot be used. The message is `what: why`, on one line.

    A keyword that would settle it is written `name=` or `name=value`, which a command shows as
    its flag. If the input is a recording given for detection, `file` is the name that its result
    would have had.
    """

    def __init__(self, message: str, file: str | None = None) -> None:
        super().__init__(message)
        self.file = file

    def to_dict(self) -> dict[str, Any]:
        """Return plain data for JSON or a data frame, with the keys of `Detection.to_dict`."""
        return {"file": self.file, "duration": None, "laughs": None, "error": str(self)}


def import_praat(what: object) -> Any:
    """Import parselmouth, or refuse `what`. It is not installed where it would be compiled."""
    try:
        import parselmouth
    except ImportError as error:
        advice = "run `pip install praat-parselmouth` to add the [praat] extra"
        raise InputError(f"{what}: needs Praat: {advice}") from error
    return parselmouth

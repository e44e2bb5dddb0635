"""The one exception that commands show as a line instead of a traceback."""


class InputError(ValueError):
    """Something that the user gave cannot be used. The message is `what: why`, on one line."""

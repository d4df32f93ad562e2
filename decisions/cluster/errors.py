"""The one error that users see."""


class InputError(Exception):
    """Input or a source that cannot be used. The message is one line that names the cause."""

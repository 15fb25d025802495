"""The errors that users are meant to read."""


class RelayError(Exception):
    """Something the user can put right. The message names the cause and the next step."""

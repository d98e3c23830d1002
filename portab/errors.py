"""The errors that a user can mend. Each message gives the file, the cause and the remedy."""


class PortabError(Exception):
    """A failure that is neither the call's nor an input's, such as a full disk."""

    exit_status = 1


class UsageError(PortabError):
    """The options are wrong, or contradict each other."""

    exit_status = 2


class InputError(PortabError):
    """An input cannot be used."""

    exit_status = 3

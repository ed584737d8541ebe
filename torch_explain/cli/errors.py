"""How a command reports bad usage or unreadable input."""


class UsageError(Exception):
    """Printed as one line, with exit status 2."""

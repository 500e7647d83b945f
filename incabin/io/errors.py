"""The error that users see."""

import errno
from collections.abc import Iterable


class UserError(Exception):
    """A mistake that the user can mend. The message names the file, the cause and the remedy."""


def some(items: Iterable[object], most: int = 8) -> str:
    """The first few of `items`, for a message."""
    names = [str(item) for item in items]
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more if names else "none"


def is_full_disk(error: Exception) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

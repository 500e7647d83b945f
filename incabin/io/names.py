"""Names as people type them."""

import re


def canonical(name: str) -> str:
    """`Left Shoulder`, `left-shoulder` and `LEFT_SHOULDER` all give `left_shoulder`."""
    return re.sub(r"[\s_-]+", "_", name.strip()).casefold()


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts `img_2` before `img_10`."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))]

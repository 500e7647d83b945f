"""Names as people type them."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path


def composed(name: str | Path) -> str:
    """Equal for names that look alike: macOS spells accents in file names otherwise than editors do."""
    return unicodedata.normalize("NFC", str(name))


def caseless(name: str) -> str:
    return composed(name.strip()).casefold()


def canonical(name: str) -> str:
    """`Left Shoulder`, `left-shoulder` and `LEFT_SHOULDER` all give `left_shoulder`."""
    return re.sub(r"[\s_-]+", "_", caseless(name))


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts `img_2` before `img_10`."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))]


def distinct_stems(paths: Sequence[Path]) -> list[str]:
    """Each path's stem. Paths that share one are told apart by their suffix and their folders."""
    paths = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100 - a link keeps its own name.
    names = [path.name if path.is_dir() else path.stem for path in paths]
    for depth in range(2, 1 + max(len(path.parts) for path in paths)):
        counts = Counter(name.casefold() for name in names)
        names = [
            "-".join(path.parts[1:][-depth:]) if counts[name.casefold()] > 1 else name
            for path, name in zip(paths, names, strict=True)
        ]
    return names

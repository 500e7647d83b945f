"""The mark that simulated data carries, so that whatever comes from it can say so."""

from pathlib import Path

from incabin.io.documents import write_json

MARKER = "synthetic.json"


def mark_synthetic(folder: Path, settings: dict[str, object]) -> None:
    write_json(folder / MARKER, {"format_version": 1, **settings})


def is_synthetic(path: Path) -> bool:
    path = path.resolve()
    return any((folder / MARKER).is_file() for folder in (path, *path.parents))

"""The mark that simulated data carries, so that whatever comes from it can say so."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from incabin.io.documents import write_json
from incabin.io.errors import UserError
from incabin.io.files import atomic, exclusive

MARKER = "synthetic.json"


@contextmanager
def synthetic_folder(folder: Path, settings: dict[str, object]) -> Iterator[Path]:
    """Yield a place to write simulated data. It becomes `folder`, marked, once all of it is there."""
    folder = folder.resolve()
    with exclusive(folder, lock=folder.with_name(f".{folder.name}.lock")):
        (folder / ".DS_Store").unlink(missing_ok=True)
        if any(folder.iterdir()):
            raise UserError(f"{folder} is not empty. Name a new folder.")
        with atomic(folder) as draft:
            mark_synthetic(draft, settings)
            yield draft


def mark_synthetic(folder: Path, origin: dict[str, object]) -> None:
    write_json(folder / MARKER, {"format_version": 1, **origin})


def is_synthetic(path: Path) -> bool:
    path = path.resolve()
    return any((folder / MARKER).is_file() for folder in (path, *path.parents))

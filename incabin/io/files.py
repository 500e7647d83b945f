"""Listing folders, reading text, and writing so that nothing half-written passes for whole."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from filelock import FileLock, Timeout

from incabin.io.errors import UserError
from incabin.io.names import natural_order


def visible_names(folder: Path, *, ordered: bool = True) -> list[str]:
    """What a folder holds, in natural order, less what operating systems leave there."""
    with os.scandir(folder) as entries:
        names = [entry.name for entry in entries if not entry.name.startswith((".", "__MACOSX"))]
    return sorted(names, key=natural_order) if ordered else names


def subfolders(folder: Path) -> list[Path]:
    return [folder / name for name in visible_names(folder) if (folder / name).is_dir()]


def read_text(path: Path, limit_mb: int) -> str:
    if not path.is_file():
        raise UserError(f"{path} is not a file. Check the path.")
    if path.stat().st_size > limit_mb * 1e6:
        raise UserError(f"{path} is larger than {limit_mb} MB, the limit for its kind. Check the path.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel: CSV UTF-8).") from error


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as draft:
        draft.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write a file or a folder at; it becomes `path` once the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{path.name}")
    _remove(draft)
    try:
        yield draft
        draft.replace(path)
    except OSError as error:
        if error.errno and not error.filename:  # A failed write names no file.
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        _remove(draft)


@contextmanager
def array_file(path: Path, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Iterator[BinaryIO]:
    """A `.npy` file to stream rows into. Unlike a writable memory map, it raises when the disk is full."""
    with atomic(path) as draft, draft.open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": dtype.str, "fortran_order": False, "shape": shape}
        )
        yield file


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def exclusive(folder: Path, *, wait: bool = False, lock: Path | None = None) -> Iterator[None]:
    """Be the only process that writes to `folder`. The lock ends with the process, however it ends."""
    folder.mkdir(parents=True, exist_ok=True)
    guard = FileLock(lock or folder / ".lock")
    try:
        guard.acquire(blocking=wait)
    except Timeout as error:
        raise UserError(
            f"Another command is writing to {folder}. Wait for it, or name another folder."
        ) from error
    try:
        yield
    finally:
        guard.release()


def sole_writer_of(file: Path) -> AbstractContextManager[None]:
    """Waits for any other process that writes this one file."""
    return exclusive(file.parent, wait=True, lock=file.with_name(f".{file.name}.lock"))


def checksum(path: Path) -> str:
    """A short name for a file's content."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except OSError as error:
        raise UserError(f"{path} cannot be opened: {error.strerror}. Check the path.") from error


def fingerprint(*parts: object) -> str:
    """A short name that changes whenever the `repr` of any part does."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]

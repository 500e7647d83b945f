"""CSV files as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from incabin.io.errors import UserError
from incabin.io.files import read_text, write_bytes

if TYPE_CHECKING:
    import pandas as pd

LIMIT_MB = 2000
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def read_rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each row that holds anything, as its line number and its trimmed cells."""
    text = read_text(path, LIMIT_MB)
    reader = csv.reader(io.StringIO(text), delimiter=_separator(text), skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise UserError(f"{path}, line {reader.line_num}: {error}. Save it as CSV again.") from error


def _separator(text: str) -> str:
    # Decimal commas can outnumber the separators, so a comma is the choice of last resort.
    lines = [line for line in re.sub(r'"[^"]*"', "", text[:50_000]).splitlines() if line.strip()]
    return next((mark for mark in ";\t|" if 2 * sum(mark in line for line in lines) > len(lines)), ",")


def write_table(path: Path, table: pd.DataFrame) -> None:
    """Text stays text, and numbers keep six decimals at most."""
    text = table.select_dtypes(exclude=["number", "bool"]).map(
        lambda cell: as_text_cell(cell) if isinstance(cell, str) else cell
    )
    content = table.assign(**text).to_csv(index=False, float_format=lambda number: f"{round(number, 6):.15g}")
    # Without the mark, Excel garbles accents.
    write_bytes(path, content.encode("ascii" if content.isascii() else "utf-8-sig"))


def as_text_cell(text: str) -> str:
    """Keep a spreadsheet from running a user's text as a formula."""
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


def from_text_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA_STARTS) else cell

"""Activity labels: a recording's folder name, or a CSV of intervals such as DAD's two files."""

import logging
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from incabin.activity.spec import DISTRACTED
from incabin.io.errors import UserError
from incabin.io.names import canonical, caseless
from incabin.io.tables import from_text_cell, read_rows

log = logging.getLogger(__name__)

LAST_FRAME = 2**31 - 1

_HEADINGS = (
    {"subject", "driver", "val", "participant"},
    {"recording", "rec"},
    {"start", "start_frame"},
    {"end", "end_frame"},
    {"activity", "state", "label", "class"},
)


class Interval(NamedTuple):
    """Both ends are frame numbers, and both are inside."""

    start: int
    end: int
    activity: str


class IntervalLabels:
    """A CSV with the columns subject, recording, start, end and activity; the header is optional."""

    def __init__(self, path: Path, normal_class: str) -> None:
        self.path = path
        shorthand = {"n": canonical(normal_class), "a": DISTRACTED}
        numbered: dict[tuple[str, str], list[tuple[Interval, int]]] = {}
        subject = recording = ""
        for line, cells in self._rows():
            if cells[0] and cells[0] != subject:
                recording = ""
            subject, recording, activity = cells[0] or subject, cells[1] or recording, canonical(cells[4])
            if not (subject and recording and activity):
                raise UserError(
                    f"{path}, line {line}: the subject, recording or activity is missing. Add it."
                )
            start, end = (frame_number(cell, path, line) for cell in cells[2:4])
            if end < start:
                raise UserError(
                    f"{path}, line {line}: the interval ends at {end}, before its start, {start}."
                )
            interval = Interval(start, end, shorthand.get(activity, activity))
            numbered.setdefault(recording_key(subject, recording), []).append((interval, line))
        if not numbered:
            raise UserError(
                f"{path} holds no intervals. Its columns must be subject,recording,start,end,activity."
            )
        self.recordings = {key: self._ordered(rows) for key, rows in numbered.items()}

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """The five cells of each row, past any title and header."""
        columns, started = list(range(5)), False
        rows = list(read_rows(self.path))
        filled = sorted({column for _, cells in rows for column, cell in enumerate(cells) if cell})
        columns = filled if len(filled) == len(columns) else columns
        for line, cells in rows:
            names = [canonical(cell) for cell in cells]
            headed = [next((i for i, name in enumerate(names) if name in known), -1) for known in _HEADINGS]
            if min(headed) >= 0:
                columns, started = headed, True
                continue
            row = [from_text_cell(cells[column]) if column < len(cells) else "" for column in columns]
            started = started or any(cell[:1].isdigit() for cell in row[2:4])
            if started:
                yield line, row

    def _ordered(self, rows: list[tuple[Interval, int]]) -> list[Interval]:
        ordered = sorted(dict(rows).items())
        for (earlier, earlier_line), (later, later_line) in pairwise(ordered):
            if later.start <= earlier.end:
                raise UserError(
                    f"{self.path}, lines {earlier_line} and {later_line}: the intervals overlap at frame "
                    f"{later.start}. Both ends of an interval are inside it; end the first one earlier."
                )
        return [interval for interval, _ in ordered]

    def within(self, subject: str, recording: str, first: int, last: int) -> list[Interval] | None:
        """A recording's intervals, checked against its frame numbers; None if the file does not name it."""
        intervals = self.recordings.get(recording_key(subject, recording))
        for start, end, _ in intervals or []:
            where = (
                f"{self.path} labels frames {start}-{end} of {subject}/{recording}, which has {first}-{last}"
            )
            if start > last or end < first:
                raise UserError(f"{where}. Check that the labels count frames, and belong to this data.")
            if end > last:
                log.warning("%s; the excess is ignored.", where)
        return intervals


def recording_key(subject: str, recording: str) -> tuple[str, str]:
    return caseless(subject), caseless(recording)


def frame_number(cell: str, path: Path, line: int) -> int:
    # `1.000` and `1,000` are refused: they are a thousand in one country and one in the next.
    match = re.fullmatch(r"(\d{1,10})([.,]00?)?", cell)
    if match is None or int(match[1]) > LAST_FRAME:
        raise UserError(
            f"{path}, line {line}: {cell!r} is not a frame number. Write plain digits, from 0 up."
        )
    return int(match[1])


def folder_activity(name: str) -> str:
    return re.sub(r"_\d+$", "", canonical(name))

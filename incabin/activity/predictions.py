"""`predictions.csv`: subject, recording, frame, and then `p_<class>` for each class."""

import csv
import logging
import math
from array import array
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from incabin.activity.labels import IntervalLabels, frame_number, recording_key
from incabin.activity.protocols import Continuous, Truth
from incabin.activity.scoring import Answers
from incabin.activity.spec import DISTRACTED
from incabin.activity.splits import activity_codes
from incabin.io.errors import UserError, some
from incabin.io.files import atomic
from incabin.io.names import canonical
from incabin.io.tables import as_text_cell, from_text_cell, read_rows

log = logging.getLogger(__name__)

KEY_COLUMNS = ("subject", "recording", "frame")
MOST_FRAMES = 50_000_000


def probability_cells(probabilities: np.ndarray) -> list[str]:
    return ["" if math.isnan(p) else f"{p:.9g}" for p in probabilities.tolist()]


def write_predictions(
    path: Path, protocol: Continuous, decisions: np.ndarray, classes: Sequence[str]
) -> None:
    """A row for every frame. Its probabilities are empty where no source had a picture."""
    cells = [probability_cells(row) for row in decisions]
    with atomic(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow([*KEY_COLUMNS, *(f"p_{name}" for name in classes)])
        for entry, held in zip(protocol.recordings, protocol.held(), strict=True):
            names = as_text_cell(entry.recording.subject), as_text_cell(entry.recording.name)
            writer.writerows(
                (*names, frame, *cells[clip])
                for frame, clip in zip(entry.timeline.tolist(), held.tolist(), strict=True)
            )


class Predictions:
    """Anybody's predictions, with the normal class moved to the front."""

    def __init__(self, path: Path, normal_class: str) -> None:
        self.path = path
        rows = read_rows(path)
        header = next(
            (names for _, row in rows if set(KEY_COLUMNS) <= set(names := [*map(canonical, row)])), None
        )
        if header is None:
            raise UserError(f"{path} has no header with subject, recording and frame. Add one.")
        normal, found = canonical(normal_class), [name[2:] for name in header if name.startswith("p_")]
        if normal not in found or len(set(found)) < max(2, len(found)):
            raise UserError(
                f"{path} needs a column p_{normal}, and one p_<class> for each other class; "
                f"it has {some(found)}. "
                "If normal driving has another name, give it with --normal_class."
            )
        self.classes = [normal, *(name for name in found if name != normal)]
        subject, recording, frame = map(header.index, KEY_COLUMNS)
        columns = [header.index(f"p_{name}") for name in self.classes]
        values, lines = array("d"), array("q")
        self.frames: dict[tuple[str, str], dict[int, int]] = {}
        self.subject_names: dict[str, str] = {}
        for line, row in rows:
            row += [""] * (len(header) - len(row))
            key = recording_key(from_text_cell(row[subject]), from_text_cell(row[recording]))
            self.subject_names.setdefault(key[0], from_text_cell(row[subject]))
            number = frame_number(row[frame], path, line)
            if self.frames.setdefault(key, {}).setdefault(number, len(lines)) != len(lines):
                raise UserError(
                    f"{path}, line {line}: frame {number} of {'/'.join(key)} comes twice. Remove one."
                )
            try:
                values.extend([float(row[column].replace(",", ".") or "nan") for column in columns])
            except ValueError as error:
                raise UserError(
                    f"{path}, line {line}: {error}. Write probabilities as plain numbers."
                ) from error
            lines.append(line)
        self.probabilities = np.array(values).reshape(-1, len(columns))
        empty = np.isnan(self.probabilities)
        wrong = (np.abs(self.probabilities - 0.5) > 0.5001).any(axis=1) | (
            empty.any(axis=1) & ~empty.all(axis=1)
        )
        if wrong.any():
            raise UserError(
                f"{path}, line {lines[wrong.argmax()]}: give each class a probability from 0 to 1."
            )

    def against(self, labels: IntervalLabels) -> Answers:
        """Each labelled frame is answered by the latest prediction at or before it."""
        shared = [key for key in labels.recordings if key in self.frames]
        if not shared:
            raise UserError(
                f"{self.path} and {labels.path} share no recording. The first has "
                f"{some(map('/'.join, self.frames), 3)}, "
                f"the second {some(map('/'.join, labels.recordings), 3)}."
            )
        if unpredicted := [key for key in labels.recordings if key not in self.frames]:
            log.warning("Not scored, as they have no predictions: %s.", some(map("/".join, unpredicted)))
        if sum(end + 1 - start for key in shared for start, end, _ in labels.recordings[key]) > MOST_FRAMES:
            raise UserError(f"{labels.path} labels more than {MOST_FRAMES:,} frames. Check its end column.")
        activities = sorted({interval.activity for key in shared for interval in labels.recordings[key]})
        subjects = list(dict.fromkeys(subject for subject, _ in shared))
        parts = []
        for key in shared:
            intervals = labels.recordings[key]
            numbers, rows = np.array(sorted(self.frames[key].items())).T
            frames = np.concatenate([np.arange(start, end + 1) for start, end, _ in intervals])
            latest = np.searchsorted(numbers, frames, side="right") - 1
            if frames[-1] - numbers[-1] > np.diff(numbers).max(initial=1):
                log.warning(
                    "The predictions for %s end at frame %d, and the labels at %d.",
                    "/".join(key),
                    numbers[-1],
                    frames[-1],
                )
            codes = activity_codes(frames, intervals, activities)
            parts.append(
                np.stack(np.broadcast_arrays(rows[latest], codes, subjects.index(key[0])))[:, latest >= 0]
            )
        decision, activity, subject = np.concatenate(parts, axis=1)
        truth = Truth(
            decision, activity, subject, activities, [self.subject_names[name] for name in subjects]
        )
        seen = [name for name in self.classes if name != DISTRACTED]
        return Answers(self.probabilities, truth, self.classes, seen if len(seen) > 1 else []).decided()

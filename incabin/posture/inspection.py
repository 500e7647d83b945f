"""What a recording holds, found by reading all of it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from incabin.io.errors import some
from incabin.posture.frames import Stream
from incabin.posture.overlay import overlay_jpeg
from incabin.posture.recordings import Drive
from incabin.posture.sighting import Sighting
from incabin.posture.timing import gaps_after


class Gap(NamedTuple):
    after_frame: int
    start_s: float
    length_s: float


@dataclass(frozen=True)
class Inspection:
    drive: Drive
    streams: list[Stream]
    duration_s: float | None
    gaps: list[Gap]
    without_colour: list[int]
    depth_unit_mm: float | None
    thumbnail: bytes | None

    @classmethod
    def of(cls, drive: Drive, *, show_faces: bool = False) -> Inspection:
        count, times, without_colour, unit_mm, pictured = len(drive.recording), [], [], None, None
        for frame in tqdm(drive.frames(), drive.name, count, unit="frame", leave=False, delay=1):
            times.append(frame.time_s)
            unit_mm = frame.depth.unit_mm if frame.depth else unit_mm
            if frame.colour is None:
                without_colour.append(frame.number)
            elif pictured is None or frame.number <= count // 2:
                pictured = frame.colour
        times_s = np.array(times, float)
        gaps = [
            Gap(int(i), times_s[i], times_s[i + 1] - times_s[i]) for i in np.flatnonzero(gaps_after(times_s))
        ]
        picture = (
            None
            if pictured is None
            else overlay_jpeg(pictured, Sighting.blank(occupied=False), show_faces=show_faces)
        )
        return cls(drive, drive.recording.streams(), times[-1], gaps, without_colour, unit_mm, picture)

    def lines(self) -> list[str]:
        lines = [
            f"{stream.name}: {stream.frames:,} frames, {stream.size[1]}x{stream.size[0]} {stream.format}"
            + (f", {stream.frame_rate:.3g} a second" if stream.frame_rate else "")
            for stream in self.streams
        ]
        lines.append(
            "no depth, so 2D results only"
            if self.depth_unit_mm is None
            else f"depth unit: {self.depth_unit_mm:.4g} mm"
        )
        if self.duration_s is None:
            return [*lines, "no times: give intrinsic.json an fps", self._colour_line()]
        longest = sorted(self.gaps, key=lambda gap: -gap.length_s)
        described = (f"{gap.length_s:.2f} s after frame {gap.after_frame}" for gap in longest)
        return [
            *lines,
            f"length: {self.duration_s:.1f} s",
            f"gaps: {some(described, most=5)}",
            self._colour_line(),
        ]

    def _colour_line(self) -> str:
        return f"frames with no colour: {some(self.without_colour)}"

"""Video files, frame by frame."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from incabin.io.errors import UserError
from incabin.io.images import require_sane_size

VIDEO_SUFFIXES = (".mp4", ".mkv", ".avi", ".mov", ".webm", ".m4v")
_LONGEST_LAST_FRAME_S = 0.5


class Video:
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._opened() as container:
            stream = container.streams.video[0]
            self.frame_rate = float(stream.guessed_rate or 0)
            codec = stream.codec_context
            self.size, self.codec = (codec.height, codec.width), codec.name
            require_sane_size(path, codec.width, codec.height)
            packets = [(packet.pts, packet.is_discard) for packet in container.demux(stream) if packet.size]
            self._stamps = [stamp for stamp, discarded in packets if not discarded]
            self._stamp_s = float(stream.time_base or 0)
            self.frame_count = len(self._stamps)
            # An AVI's header also counts the frames that the camera dropped.
            if "mp4" in container.format.name and len(packets) < stream.frames:
                raise self._damaged(f"it holds {len(packets)} of its {stream.frames} frames")
            if not packets:
                raise self._damaged("it holds no frame")
            self._require_stated_length(container)

    def _require_stated_length(self, container: InputContainer) -> None:
        """Matroska and AVI state their length at the start, so a file that was cut short still opens."""
        stream = container.streams.video[0]
        if container.format.name == "avi":
            stated_s = stream.frames * self._stamp_s
        elif clock := stream.metadata.get("DURATION"):
            stated_s = sum(
                float(part) * unit for part, unit in zip(clock.split(":"), (3600, 60, 1), strict=True)
            )
        else:
            return
        last_s = max(self.frame_count - 1, *(stamp or 0 for stamp in self._stamps)) * self._stamp_s
        if stated_s > last_s + _LONGEST_LAST_FRAME_S + 1 / (self.frame_rate or 1):
            raise self._damaged(f"it ends at {last_s:.1f} of its {stated_s:.1f} s")

    def frame_slots(self) -> np.ndarray:
        """Each frame's place on the video's even clock. A frame that the camera dropped leaves a gap."""
        order = np.arange(self.frame_count)
        if None in self._stamps or not self._stamps:
            return order
        times_s = self._stamp_s * np.sort(np.array(self._stamps))
        slots = np.rint((times_s - times_s[0]) * self.frame_rate).astype(int)
        return np.maximum.accumulate(slots - order) + order

    def frames(self, *, rgb: bool = False) -> Iterator[tuple[float, np.ndarray]]:
        """Each upright frame with its time in seconds. Grey video stays grey unless `rgb` is set."""
        with self._opened() as container:
            container.streams.video[0].codec_context.thread_type = "AUTO"
            count, start_s = 0, None
            for frame in container.decode(video=0):
                time_s = count / self.frame_rate if frame.time is None else frame.time
                start_s = time_s if start_s is None else start_s
                pixels = frame.to_ndarray(format="rgb24" if rgb else _own_format(frame))
                yield time_s - start_s, np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)))
                count += 1
            if count < self.frame_count:
                raise self._damaged(f"only {count} of its {self.frame_count} frames can be decoded")

    @contextmanager
    def _opened(self) -> Iterator[InputContainer]:
        try:
            with av.open(self.path.absolute()) as container:
                if not container.streams.video:
                    raise self._damaged("it has no video stream")
                yield container
        except av.FFmpegError as error:
            raise self._damaged(error.strerror or "unreadable") from error

    def _damaged(self, cause: str) -> UserError:
        return UserError(f"{self.path} is not a whole video: {cause}. Copy or export it again.")


def _own_format(frame: av.VideoFrame) -> str:
    if len(frame.format.components) > 1 or frame.format.has_palette:
        return "rgb24"
    return "gray16le" if frame.format.components[0].bits > 8 else "gray"

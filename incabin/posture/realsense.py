"""RealSense `.bag` and `.db3` files, with a frame for every depth frame.

Depth and colour are played apart and paired here by time. Played together, the SDK drops depth frames at
either end and, where colour was dropped, hands over the previous image without saying so.
"""

import sqlite3
from collections import deque
from collections.abc import Container, Generator, Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, get_args

import cv2
import numpy as np
from rosbags.rosbag1 import Reader, ReaderError

from incabin.io.errors import UserError
from incabin.io.realsense_sdk import realsense_sdk
from incabin.posture.camera import DepthCamera, DepthImage, Distortion, Lens
from incabin.posture.frames import Frame, Stream

REALSENSE_SUFFIXES = (".bag", ".db3")

_TO_RGB = {
    "rgb8": None,
    "bgr8": cv2.COLOR_BGR2RGB,
    "rgba8": cv2.COLOR_RGBA2RGB,
    "bgra8": cv2.COLOR_BGRA2RGB,
    "yuyv": cv2.COLOR_YUV2RGB_YUYV,
    "uyvy": cv2.COLOR_YUV2RGB_UYVY,
    "y8": cv2.COLOR_GRAY2RGB,
}
_EARLIEST_COLOUR, _LATEST_COLOUR = -0.75, 0.5
"""A depth frame's colour image lies within these shares of the frame period, and serves only once."""
_POLL_MS = 50
_MOST_SILENT_POLLS = 1200
_RETIRED: deque[object] = deque(maxlen=8)
"""An SDK thread still calls a pipeline just after it has stopped, and crashes if it is gone by then."""


class _Image(NamedTuple):
    time_ms: float
    pixels: np.ndarray
    unit_mm: float


class RealSenseFile:
    def __init__(self, path: Path) -> None:
        self.path, self.rs = path, realsense_sdk()
        self.sdk_path = path
        if path.suffix != path.suffix.lower() == ".db3":  # The SDK would take it for a .bag.
            self._link_folder = TemporaryDirectory()
            self.sdk_path = Path(self._link_folder.name, "recording.db3")
            self.sdk_path.symlink_to(path.resolve())
        try:
            self.counts = _indexed_counts(path)
            if not all(self.counts.values()):
                raise UserError(
                    f"{path} holds {self.counts['depth']} depth and {self.counts['color']} colour frames of "
                    "the RealSense "
                    "SDK's. Record both streams, with the RealSense Viewer or the SDK and not with ROS."
                )
            device = self.rs.context().load_device(str(self.sdk_path))
            profiles = {
                p.stream_type().name: p
                for sensor in device.query_sensors()
                for p in sensor.get_stream_profiles()
            }
            depth, colour = profiles["depth"], profiles["color"]
            extrinsics = depth.get_extrinsics_to(colour)
        except (RuntimeError, ReaderError, sqlite3.Error, UnicodeDecodeError) as error:
            raise self._damaged(str(error)) from error
        if colour.format().name not in _TO_RGB:
            raise UserError(
                f"{path} has colour as {colour.format().name}. Record it as one of {', '.join(_TO_RGB)}."
            )
        self.to_rgb, self.period_ms = _TO_RGB[colour.format().name], 1000 / depth.fps()
        self.colour_lens = self._lens(colour)
        rotation = np.reshape(extrinsics.rotation, (3, 3)).T
        self.depth_camera = DepthCamera(self._lens(depth), rotation, 1000 * np.array(extrinsics.translation))
        self._streams = [
            Stream(name, self.counts[name], (lens.height, lens.width), profile.fps(), profile.format().name)
            for name, profile, lens in (
                ("color", colour, self.colour_lens),
                ("depth", depth, self.depth_camera.lens),
            )
        ]

    def __len__(self) -> int:
        return self.counts["depth"]

    def streams(self) -> list[Stream]:
        return self._streams

    def frames(self, wanted: Container[int] | None = None) -> Iterator[Frame]:
        with closing(self._play("depth")) as depths, closing(self._play("color")) as colours:
            waiting, start_ms, paired = next(colours, None), None, False
            for number, depth in enumerate(depths):
                start_ms = depth.time_ms if start_ms is None else start_ms
                candidates = []
                while (
                    waiting and (lag := (waiting.time_ms - depth.time_ms) / self.period_ms) <= _LATEST_COLOUR
                ):
                    if lag > _EARLIEST_COLOUR:
                        candidates.append((abs(lag), waiting.pixels))
                    waiting = next(colours, None)
                colour = min(candidates, key=lambda candidate: candidate[0])[1] if candidates else None
                paired |= colour is not None
                if wanted is not None and number not in wanted:
                    continue
                if colour is not None and self.to_rgb is not None:
                    colour = cv2.cvtColor(colour, self.to_rgb)
                image = DepthImage(
                    depth.pixels.view(np.uint16)[..., 0], depth.unit_mm, self.colour_lens, self.depth_camera
                )
                yield Frame(number, (depth.time_ms - start_ms) / 1000, colour, image)
        if not paired:
            raise UserError(
                f"In {self.path}, depth and colour share no moment: their clocks differ. "
                "Record both with global time on."
            )

    def _play(self, stream: str) -> Generator[_Image]:
        rs, count, silent_polls = self.rs, 0, 0
        try:
            config, pipeline = rs.config(), rs.pipeline()
            config.enable_device_from_file(str(self.sdk_path), repeat_playback=False)
            config.enable_stream(getattr(rs.stream, stream))
            playback = config.resolve(rs.pipeline_wrapper(pipeline)).get_device().as_playback()
            # In any other order, playback runs ahead and the first frame is lost.
            playback.set_real_time(False)
            playback.pause()
            pipeline.start(config)
            playback.resume()
            try:
                while count < self.counts[stream]:
                    stopped = playback.current_status() == rs.playback_status.stopped
                    arrived, frames = pipeline.try_wait_for_frames(_POLL_MS)
                    if arrived:
                        count, silent_polls = count + 1, 0
                        yield _copied(frames[0])
                    elif stopped or (silent_polls := silent_polls + 1) > _MOST_SILENT_POLLS:
                        # The SDK reports damage in mid-file as a clean end.
                        raise self._damaged(
                            f"only {count} of its {self.counts[stream]} {stream} frames can be read"
                        )
            finally:
                pipeline.stop()
                _RETIRED.append((pipeline, config, playback))
        except RuntimeError as error:
            raise self._damaged(str(error)) from error

    def _lens(self, profile: Any) -> Lens:
        lens = profile.as_video_stream_profile().get_intrinsics()
        if lens.model.name not in get_args(Distortion):
            raise UserError(
                f"{self.path} has the lens model {lens.model.name}; "
                f"only {', '.join(get_args(Distortion))} are read."
            )
        return Lens(
            lens.width,
            lens.height,
            (lens.fx, lens.fy),
            (lens.ppx, lens.ppy),
            lens.model.name,
            tuple(lens.coeffs),
        )

    def _damaged(self, cause: str) -> UserError:
        return UserError(
            f"{self.path} is damaged, or its recording was never closed: {cause}. Copy it again."
        )


def _copied(frame: Any) -> _Image:
    """At once: the SDK has few frames to lend, and ends playback when it runs out."""
    video = frame.as_video_frame()
    pixels = np.array(frame.get_data()).view(np.uint8).reshape(video.get_height(), video.get_width(), -1)
    unit_mm = 1000 * frame.as_depth_frame().get_units() if frame.is_depth_frame() else 0
    return _Image(frame.get_timestamp(), pixels, unit_mm)


def _indexed_counts(path: Path) -> dict[str, int]:
    """How many frames of each stream the file's own index lists."""
    if path.suffix.lower() == ".bag":
        with Reader(path) as bag:
            topics = [(connection.topic, connection.msgcount) for connection in bag.connections]
    else:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            counts = dict(database.execute("SELECT topic_id, count(*) FROM messages GROUP BY topic_id"))
            topics = [
                (name, counts.get(topic, 0))
                for topic, name in database.execute("SELECT id, name FROM topics")
            ]
    return {
        stream: sum(count for name, count in topics if f"/{stream}_0/image/data" in name.casefold())
        for stream in ("depth", "color")
    }

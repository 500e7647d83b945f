"""Writes a `.db3` with the RealSense SDK's own recorder, as a camera mounted on its side would."""

from pathlib import Path
from typing import Any

import numpy as np

from incabin.io.realsense_sdk import realsense_sdk
from incabin.synthetic.camera import Camera

ROTATION_DEG = 90
"""Clockwise, to turn the stored frames upright."""
DEPTH_UNIT_M = 0.001
DEPTH_CAMERA_OFFSET_M = (0, 0.015, 0)
"""From the colour camera, in its upright frame."""


class RealSenseWriter:
    def __init__(self, path: Path, camera: Camera, frame_rate: float, *, compressed: bool = True) -> None:
        self.rs = rs = realsense_sdk()
        self.frame_rate, self.count = frame_rate, 0
        self.device = rs.software_device()
        self.sensors = [self.device.add_sensor(name) for name in ("Stereo Module", "RGB Camera")]
        self.sensors[0].add_read_only_option(rs.option.depth_units, DEPTH_UNIT_M)
        self.profiles = [
            sensor.add_video_stream(self._stream(camera, uid, *kind))
            for uid, (sensor, kind) in enumerate(
                zip(
                    self.sensors,
                    [(rs.stream.depth, rs.format.z16, 2), (rs.stream.color, rs.format.rgb8, 3)],
                    strict=True,
                )
            )
        ]
        right, down, ahead = DEPTH_CAMERA_OFFSET_M
        extrinsics = rs.extrinsics()
        extrinsics.rotation, extrinsics.translation = np.eye(3).ravel().tolist(), [down, -right, ahead]
        self.profiles[0].register_extrinsics_to(self.profiles[1], extrinsics)
        path.parent.mkdir(parents=True, exist_ok=True)
        self.recorder = rs.recorder(str(path), self.device, compressed)
        for sensor, profile in zip(self.sensors, self.profiles, strict=True):
            sensor.open(profile)
            sensor.start(lambda frame: None)

    def _stream(self, camera: Camera, uid: int, kind: Any, pixel_format: Any, pixel_bytes: int) -> Any:
        lens, stream = self.rs.intrinsics(), self.rs.video_stream()
        lens.width, lens.height = stream.width, stream.height = camera.height, camera.width
        lens.ppx, lens.ppy = camera.centre_px[1], camera.width - 1 - camera.centre_px[0]
        lens.fx = lens.fy = camera.focal_px
        lens.model = self.rs.distortion.brown_conrady
        stream.type, stream.fmt, stream.bpp, stream.intrinsics = kind, pixel_format, pixel_bytes, lens
        stream.index, stream.uid, stream.fps = 0, uid, max(1, round(self.frame_rate))
        return stream

    def add(self, depth: np.ndarray, colour: np.ndarray | None) -> None:
        """Upright images. With no colour, that frame is dropped."""
        self.count += 1
        for sensor, profile, upright in zip(self.sensors, self.profiles, (depth, colour), strict=True):
            if upright is None:
                continue
            pixels = np.ascontiguousarray(np.rot90(upright))
            frame = self.rs.software_video_frame()
            frame.pixels, frame.stride, frame.bpp = pixels, pixels.strides[0], pixels.strides[1]
            frame.timestamp, frame.domain = (
                1000 * self.count / self.frame_rate,
                self.rs.timestamp_domain.hardware_clock,
            )
            frame.frame_number, frame.profile = self.count, profile.as_video_stream_profile()
            frame.depth_units = DEPTH_UNIT_M
            sensor.on_video_frame(frame)

    def close(self) -> None:
        for sensor in self.sensors:
            sensor.stop()
            sensor.close()
        del self.recorder  # The file is finished only when its recorder is destroyed.

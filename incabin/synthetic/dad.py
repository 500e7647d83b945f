"""Simulated drivers, written as DAD is laid out: depth and infrared from the top and the front."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import groupby
from pathlib import Path
from typing import Literal

import numpy as np
from jsonargparse.typing import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from incabin.io.files import write_text
from incabin.io.images import write_image
from incabin.io.parallel import parallel_map
from incabin.io.provenance import synthetic_folder
from incabin.synthetic.activities import NORMAL, SEEN, UNSEEN, gesture_of
from incabin.synthetic.belt import Belt
from incabin.synthetic.body import LEFT, Body, Pose
from incabin.synthetic.camera import Camera
from incabin.synthetic.motion import daylight, joined, perform
from incabin.synthetic.scene import Scene
from incabin.synthetic.sensors import Light
from incabin.synthetic.shapes import Frame, Material, blob

Script = list[tuple[str, int]]
"""Activities in their order, each with its number of frames."""

_CHUNK_PIXELS = 150_000
_RANGE_OF_8_BIT_DEPTH_M = 1.5
_GESTURE_S = 1.5


@dataclass(frozen=True)
class SimulatedDad:
    """Simulated drivers in DAD's layout.

    Args:
        seed: Decides the people and all that they do.
        training_drivers: Each has a recording of each distraction, and `normal_recordings` of normal driving.
        test_drivers: Each has `test_recordings`, which together hold every seen and unseen activity.
        normal_recordings: For each training driver.
        test_recordings: For each test driver.
        seconds: The length of a training recording; one of normal driving is twice as long.
        test_seconds: About the length of a distraction in a test recording.
        attentive_seconds: Each test driver also drives normally for this long, to count false alarms on.
        frame_rate: Frames a second.
        size: Height and width.
        depth_bits: 8-bit depth spans 1.5 m; 16-bit depth is in millimetres.
    """

    seed: NonNegativeInt = 0
    training_drivers: NonNegativeInt = 8
    test_drivers: NonNegativeInt = 3
    normal_recordings: PositiveInt = 6
    test_recordings: PositiveInt = 2
    seconds: PositiveFloat = 4
    test_seconds: PositiveFloat = 6
    attentive_seconds: NonNegativeFloat = 0
    frame_rate: PositiveFloat = 45
    size: tuple[PositiveInt, PositiveInt] = (171, 224)
    depth_bits: Literal[8, 16] = 8

    def write(self, folder: Path) -> None:
        with synthetic_folder(folder, asdict(self)) as root:
            frames = max(1, round(self.seconds * self.frame_rate))
            training = {f"{NORMAL}_{n + 1}": [(NORMAL, 2 * frames)] for n in range(self.normal_recordings)}
            training |= {activity: [(activity, frames)] for activity in SEEN if activity != NORMAL}
            tests = {f"val{n + 1:02}": self._test_scripts(n) for n in range(self.test_drivers)}
            drivers = [((0, n), f"Tester{n + 1}", training) for n in range(self.training_drivers)]
            drivers += [((1, n), name, scripts) for n, (name, scripts) in enumerate(tests.items())]
            parallel_map(
                lambda d: self._write_driver(d[0], root / d[1], d[2]),
                drivers,
                "Simulating drivers",
                processes=True,
            )
            _write_labels(root, tests)

    def _test_scripts(self, driver: int) -> dict[str, Script]:
        rng = np.random.default_rng([self.seed, 2, driver])
        distractions = rng.permutation([name for name in SEEN | UNSEEN if name != NORMAL]).tolist()
        scripts = [
            [
                (activity, max(1, round(self.test_seconds * self.frame_rate * rng.uniform(*lengths))))
                for distraction in distractions[n :: self.test_recordings] or [NORMAL]
                for activity, lengths in ((NORMAL, (0.8, 2)), (distraction, (0.8, 1.4)))
            ]
            for n in range(self.test_recordings)
        ]
        if attentive_frames := round(self.attentive_seconds * self.frame_rate):
            scripts.append([(NORMAL, attentive_frames)])
        return {f"rec{n + 1}": script for n, script in enumerate(scripts)}

    def _write_driver(self, identity: tuple[int, int], folder: Path, scripts: dict[str, Script]) -> None:
        rng = np.random.default_rng([self.seed, *identity])
        scene = Scene.draw(rng, LEFT, driver=True)
        for name, script in scripts.items():
            for first, images in self.film(scene, self.cameras(rng), script, rng):
                for source, frames in images.items():
                    for number, frame in enumerate(frames, first):
                        write_image(folder / name / source / f"img_{number}.png", frame)

    def cameras(self, rng: np.random.Generator) -> dict[str, Camera]:
        return {
            "front": Camera.mounted(rng, (0.45, -0.05, 0.6), (-0.17, -0.02, 0.62), self.size, field_deg=58),
            "top": Camera.mounted(rng, (0.24, -0.08, 0.98), (0.32, -0.08, 0.2), self.size, field_deg=60),
        }

    def film(
        self, scene: Scene, cameras: dict[str, Camera], script: Script, rng: np.random.Generator
    ) -> Iterator[tuple[int, dict[str, np.ndarray]]]:
        """A few frames of every source at a time, with the number of the first."""
        longest = max(1, round(_GESTURE_S * self.frame_rate))
        takes = [
            (gesture_of(activity, rng), len(part))
            for activity, frames in script
            for part in np.array_split(range(frames), max(1, frames // longest))
        ]
        poses = [perform(scene.person, gesture, np.arange(n) / self.frame_rate, rng) for gesture, n in takes]
        pose = joined(poses, self.frame_rate)
        light = daylight(rng, np.arange(len(pose.trunk)) / self.frame_rate)
        crossing, first = rng.uniform(0.5, 0.9), 0
        chunk = max(1, _CHUNK_PIXELS // (self.size[0] * self.size[1]))
        for gesture, frames in takes:
            for start in range(first, first + frames, chunk):
                now = slice(start, min(start + chunk, first + frames))
                body = Body(scene.person, Pose(*(part[now] for part in pose)))
                belt = Belt(body, LEFT, "mid_shoulder", crossing)
                held = [gesture.prop] if gesture.prop else []
                props = [
                    blob(Frame(body.hands[side], body.head.axes), [0.025, 0, 0.035], radii, Material.PROP)
                    for side, radii in held
                ]
                images = {}
                for view, camera in cameras.items():
                    exposure = scene.expose(camera, body, belt, props)
                    images[f"{view}_IR"] = exposure.infrared(Light(*(part[now] for part in light)), rng)
                    images[f"{view}_depth"] = self._quantised(exposure.sensed_depth(rng))
                yield start, images
            first += frames

    def _quantised(self, depth_m: np.ndarray) -> np.ndarray:
        if self.depth_bits == 16:
            return np.rint(1000 * depth_m).astype(np.uint16)
        return np.where(
            depth_m < _RANGE_OF_8_BIT_DEPTH_M, depth_m * (255 / _RANGE_OF_8_BIT_DEPTH_M), 0
        ).astype(np.uint8)


def _write_labels(root: Path, tests: dict[str, dict[str, Script]]) -> None:
    """The activity paper's `labels.csv`, and DAD's `LABEL.csv`, which gives names only where they change."""
    fine, coarse = ["VAL,REC,START,END,STATE"], []
    for driver, scripts in tests.items():
        driver_cell = driver
        for recording, script in scripts.items():
            ends = np.cumsum([frames for _, frames in script]) - 1
            rows = [
                (end + 1 - frames, end, activity)
                for (activity, frames), end in zip(script, ends, strict=True)
            ]
            fine += [f"{driver},{recording},{start},{end},{activity}" for start, end, activity in rows]
            recording_cell = recording
            for normal, group in groupby(rows, key=lambda row: row[2] == NORMAL):
                run = list(group)
                coarse.append(
                    f"{driver_cell},{recording_cell},{run[0][0]},{run[-1][1]},{'N' if normal else 'A'}"
                )
                driver_cell = recording_cell = ""
        coarse.append(",,,,")
    if tests:
        write_text(root / "labels.csv", "\n".join(fine) + "\n")
        write_text(root / "LABEL.csv", "\n".join(coarse) + "\n")

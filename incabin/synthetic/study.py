"""A simulated driving study: recordings, COCO labels, a study file, and the truth to score against."""

from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jsonargparse.typing import NonNegativeInt, PositiveFloat, PositiveInt

from incabin.io.documents import write_json, write_yaml
from incabin.io.images import write_image
from incabin.io.parallel import parallel_map
from incabin.io.provenance import synthetic_folder
from incabin.synthetic.body import LEFT, RIGHT
from incabin.synthetic.coco_labels import Labels, coco_document, label
from incabin.synthetic.passenger import FASCIA_M, Drive
from incabin.synthetic.realsense_file import (
    DEPTH_CAMERA_OFFSET_M,
    DEPTH_UNIT_M,
    ROTATION_DEG,
    RealSenseWriter,
)
from incabin.synthetic.sensors import Exposure


@dataclass(frozen=True)
class SimulatedStudy:
    """A simulated driving study. People sit on the right and on the left in turn.

    Args:
        seed: Decides the people and all that they do.
        training_people: Their labels go into train.json.
        test_people: Their labels go into test.json.
        training_frames: For each training person.
        test_frames: For each test person.
        frame_rate: Frames a second.
        size: Height and width of the upright image.
        db3: Write each drive as a RealSense file too, with its camera on its side and depth not aligned.
    """

    seed: NonNegativeInt = 0
    training_people: NonNegativeInt = 11
    test_people: NonNegativeInt = 2
    training_frames: PositiveInt = 30
    test_frames: PositiveInt = 120
    frame_rate: PositiveFloat = 3
    size: tuple[PositiveInt, PositiveInt] = (848, 480)
    db3: bool = False

    def write(self, folder: Path) -> None:
        with synthetic_folder(folder, asdict(self)) as root:
            people = range(self.training_people + self.test_people)
            drives = parallel_map(
                lambda number: self._write_drive(root, number), people, "Simulating drives", processes=True
            )
            for name, part in (
                ("train", drives[: self.training_people]),
                ("test", drives[self.training_people :]),
            ):
                if part:
                    write_json(
                        root / f"{name}.json",
                        coco_document([frame for frames, _ in part for frame in frames]),
                    )
            entries = [entry for _, entries in drives for entry in entries]
            write_yaml(root / "study.yaml", {"format_version": 1, "recordings": entries})

    def _write_drive(self, root: Path, number: int) -> tuple[list[Labels], list[dict[str, Any]]]:
        name, outboard = f"p{number + 1:02}", LEFT if number % 2 else RIGHT
        drive = Drive(np.random.default_rng([self.seed, 3, number]), outboard, self.size)
        camera, folder, db3 = drive.camera, root / name, f"realsense/{name}.db3"
        noise, raw_noise = drive.rng.spawn(2)
        frames = self.training_frames if number < self.training_people else self.test_frames
        labels, truth = [], []
        with ExitStack() as stack:
            writer = (
                stack.enter_context(closing(RealSenseWriter(root / db3, camera, self.frame_rate)))
                if self.db3
                else None
            )
            for frame, moment in enumerate(drive.moments(frames, self.frame_rate)):
                exposure = moment.expose(camera)
                (colour,) = exposure.colour(moment.light, noise)
                write_image(folder / f"color/{frame:06}.jpg", colour)
                write_image(folder / f"depth/{frame:06}.png", _raw_depth(exposure, noise))
                if writer:
                    writer.add(
                        _raw_depth(moment.expose(camera.moved(DEPTH_CAMERA_OFFSET_M)), raw_noise), colour
                    )
                labels.append(label(f"{name}/color/{frame:06}.jpg", exposure, moment.body))
                truth.append({"frame": frame, "time_s": frame / self.frame_rate} | moment.truth(camera))
        pd.DataFrame(truth).to_csv(folder / "truth.csv", index=False)
        matrix = [camera.focal_px, 0, 0, 0, camera.focal_px, 0, *camera.centre_px.tolist(), 1]
        intrinsic = {"width": camera.width, "height": camera.height, "intrinsic_matrix": matrix}
        write_json(
            folder / "intrinsic.json", intrinsic | {"depth_scale": 1 / DEPTH_UNIT_M, "fps": self.frame_rate}
        )
        places = [(name, 0), *([(db3, ROTATION_DEG)] if self.db3 else [])]
        return labels, [
            {"path": path, "participant": name, "rotation": turn} | calibration_of(drive)
            for path, turn in places
        ]


def _raw_depth(exposure: Exposure, rng: np.random.Generator) -> np.ndarray:
    return np.rint(exposure.sensed_depth(rng)[0] / DEPTH_UNIT_M).astype(np.uint16)


def calibration_of(drive: Drive) -> dict[str, Any]:
    camera, cabin = drive.camera, drive.scene.cabin
    return {
        "seat_side": "left" if cabin.outboard == LEFT else "right",
        "seat_point_mm": np.round(1000 * camera.local(cabin.seat_point), 1).tolist(),
        "head_restraint_point_mm": np.round(1000 * camera.local(cabin.head_restraint_point), 1).tolist(),
        "fascia_forward_mm": round(1000 * float(FASCIA_M - cabin.seat_point[0]), 1),
        "vehicle_axes": {"forward": camera.axes[0].round(5).tolist(), "up": camera.axes[2].round(5).tolist()},
    }

"""`analyze` on a drive of one hour at 3 fps, and on a tenth of that: memory, time and the page's size."""

import shutil
from pathlib import Path

from benchmarks.processes import cost_of
from incabin.io.documents import read_yaml, write_yaml
from incabin.synthetic.study import SimulatedStudy

HOUR_FRAMES, SIMULATED_FRAMES = 10_800, 120


def measure(folder: Path, model: Path | None = None) -> str:
    SimulatedStudy(training_people=4, test_people=1, test_frames=SIMULATED_FRAMES).write(folder / "study")
    if model is None:
        model = folder / "model"
        cost_of(
            folder,
            "experiments.posture",
            "fit",
            "--data.annotations=study/train.json",
            "--trainer.max_epochs=5",
            "--run",
            model,
        )
    costs = []
    for frames in (HOUR_FRAMES // 10, HOUR_FRAMES):
        name = f"drive-{frames}"
        _repeat(folder / "study/p05", folder / name, frames)
        write_yaml(
            folder / "study.yaml",
            {"recordings": [read_yaml(folder / "study/study.yaml")["recordings"][-1] | {"path": name}]},
        )
        costs.append(
            cost_of(
                folder,
                "experiments.posture",
                "analyze",
                name,
                "--model",
                model,
                "--study=study.yaml",
                f"--out=out-{frames}",
            )
        )
    short, hour = costs
    page_mb = (folder / f"out-{HOUR_FRAMES}/index.html").stat().st_size / 1e6
    return (
        f"analyze, one hour at 3 fps: {hour.peak_mb:.0f} MB, "
        f"{hour.peak_mb / short.peak_mb:.2f}x that of a tenth; "
        f"{HOUR_FRAMES / hour.seconds:.0f} frames a second; a page of {page_mb:.1f} MB"
    )


def _repeat(drive: Path, longer: Path, frames: int) -> None:
    for stream, suffix in (("color", "jpg"), ("depth", "png")):
        (longer / stream).mkdir(parents=True)
        for frame in range(frames):
            (longer / stream / f"{frame:06}.{suffix}").hardlink_to(
                drive / stream / f"{frame % SIMULATED_FRAMES:06}.{suffix}"
            )
    shutil.copy(drive / "intrinsic.json", longer)

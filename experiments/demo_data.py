"""The synthetic data that commands use when no data is named. It is made once, under `runs/`."""

from pathlib import Path

from experiments.run_folder import RUNS
from incabin.io.files import exclusive, fingerprint
from incabin.io.provenance import MARKER
from incabin.synthetic.dad import SimulatedDad
from incabin.synthetic.study import SimulatedStudy

DEMO_FRAME_RATE = 8.0


def activity_demo_data() -> Path:
    return _made(
        "activity",
        SimulatedDad(
            training_drivers=24,
            normal_recordings=3,
            seconds=3,
            test_seconds=5,
            frame_rate=DEMO_FRAME_RATE,
            size=(56, 72),
        ),
    )


def posture_demo_data() -> Path:
    return _made(
        "posture", SimulatedStudy(training_people=24, training_frames=10, test_frames=60, size=(424, 240))
    )


def _made(name: str, simulation: SimulatedDad | SimulatedStudy) -> Path:
    folder = RUNS / "synthetic" / f"{name}-{fingerprint(simulation)[:6]}"
    with exclusive(folder.parent, wait=True):
        if not (folder / MARKER).exists():
            simulation.write(folder)
    return folder

from pathlib import Path

import numpy as np
import pytest
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from incabin.posture.study import Study
from incabin.synthetic.passenger import Drive
from incabin.synthetic.study import SimulatedStudy
from tests.support import posture


@pytest.fixture(scope="module")
def seat(tmp_path_factory):
    """A drive, its true calibration, an empty frame, and the pixels that a person would pick in it."""
    folder = tmp_path_factory.mktemp("seat") / "study"
    SimulatedStudy(seed=3, training_people=1, test_people=0, training_frames=10, db3=True).write(folder)
    drive = Drive(np.random.default_rng([3, 3, 0]), -1, (848, 480))
    cabin, sideways = drive.scene.cabin, np.array([[0, -1, 0], [0, 1, 0]])
    points = [cabin.seat_point + 0.12 * sideways, cabin.head_restraint_point + 0.05 * sideways]
    # A point of the rear bench that is in view, and one of the seat back at its height.
    behind = drive.scene.expose(drive.camera, None, None).depth[0, 330, 440]
    rear = drive.camera.position + drive.camera.axes @ (
        behind * np.append(((440, 330) - drive.camera.centre_px) / drive.camera.focal_px, 1)
    )
    back = cabin.seat_point + (rear[2] - cabin.seat_point[2]) * np.array(
        [-np.tan(np.radians(drive.scene.person.recline_deg)), 0, 1]
    )
    points.append(np.array([rear, back]))
    empty = [line.split(",")[2] for line in (folder / "p01/truth.csv").read_text().splitlines()[1:]].index(
        "no_occupant"
    )
    recording = folder / "realsense/p01.db3"
    return (
        recording,
        Study(folder / "study.yaml").setup_of(recording),
        empty,
        drive.camera.pixels(np.array(points)),
    )


def assert_calibrated(recording, truth, degrees):
    setup = Study(Path("study.yaml")).setup_of(recording)
    for name in ("seat_point_mm", "head_restraint_point_mm"):
        assert np.linalg.norm(np.subtract(getattr(setup, name), getattr(truth, name))) < 6
    cosines = (setup.vehicle_axes.sae_j211() * truth.vehicle_axes.sae_j211()).sum(axis=1)
    assert np.degrees(np.arccos(cosines.clip(max=1))).max() < degrees


def spelt(pixels):
    return [f"{u:.1f},{v:.1f}" for u, v in pixels]


def test_pixels_fill_the_study_file_and_leave_its_comments(seat):
    recording, truth, empty, (back, restraint, _) = seat
    Path("study.yaml").write_text(
        f"# Pilot\nrecordings:\n  - path: {recording}\n    rotation: 90 # portrait\n"
    )
    tilt_deg = np.degrees(np.arcsin(-truth.vehicle_axes.up[2]))
    points = ["--seat", *spelt(back), "--head_restraint", *spelt(restraint), f"--tilt_deg={tilt_deg}"]
    assert posture("calibrate", recording, f"--frame={empty}", "--seat_side=right", *points) == 0
    assert_calibrated(recording, truth, degrees=1.5)
    assert Path("study.yaml").read_text().count("#") == 2
    assert len(list(Path().glob("calibration-p01-*.png"))) == 1


def test_clicks_make_a_new_study_file(seat, monkeypatch, capsys):
    recording, truth, empty, pairs = seat
    arguments = ["calibrate", recording, f"--frame={empty}", "--seat_side=right", "--rotation=90"]
    monkeypatch.setenv("MPLBACKEND", "agg")
    assert posture(*arguments) == 1
    assert "no screen" in capsys.readouterr().err
    clicks = iter(pairs.tolist())
    monkeypatch.setattr(FigureCanvasBase, "required_interactive_framework", "headless")
    monkeypatch.setattr(Figure, "ginput", lambda *_, **__: next(clicks))
    assert posture(*arguments) == 0
    assert_calibrated(recording, truth, degrees=2)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (["--seat=5000,5"], "no depth at 5000,5"),
        (["--seat", "240,400", "245,400"], "mm apart"),
        (["--frame=99"], "10 frames"),
    ],
)
def test_a_mistake_writes_nothing(seat, capsys, change, cause):
    sound = ["--seat_side=right", "--rotation=90", "--seat=240,400", "--tilt_deg=20"]
    assert posture("calibrate", seat[0], *sound, *change) == 1
    assert cause in capsys.readouterr().err
    assert not Path("study.yaml").exists()

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from incabin.io.documents import write_json
from incabin.io.images import read_image
from incabin.posture.annotations import read_annotations
from incabin.posture.belt import judge, webbing_pixels
from incabin.posture.camera import DepthImage, Lens
from incabin.posture.columns import HEAD_COLUMNS, MEASUREMENTS, TORSO_COLUMNS
from incabin.posture.measurements import measure
from incabin.posture.overlay import without_faces
from incabin.posture.rgbd_folder import depth_beside
from incabin.posture.sighting import Sighting
from incabin.posture.skeleton import INDEX, MIRRORED, SHOULDERS, STERNUM
from incabin.posture.study import BeltRoutes, Setup, Study
from incabin.posture.surface import keypoints_mm
from incabin.posture.torso import Torso, chest_of
from incabin.synthetic.coco_labels import coco_document, label
from incabin.synthetic.passenger import Drive
from incabin.synthetic.shapes import rotation
from incabin.synthetic.study import calibration_of
from incabin.synthetic.truth import Checked
from tests.support import posture


def points(table, name):
    return table[[f"{name}_{axis}_mm" for axis in "xyz"]].to_numpy()


def seated_pixels():
    pixels = np.full((18, 2), np.nan)
    pixels[[*SHOULDERS, STERNUM, INDEX["nose"]]] = (150, 100), (50, 100), (100, 100), (100, 50)
    return pixels


@pytest.mark.parametrize("place", ["{}", "realsense/{}.db3"])
def test_measurements_from_labels_match_the_simulators_geometry(study, tmp_path, place):
    recordings = [study / place.format(name) for name in ("p05", "p06")]
    assert (
        posture(
            "analyze",
            *recordings,
            "--annotations",
            study / "test.json",
            "--study",
            study / "study.yaml",
            "--out",
            "out",
        )
        == 0
    )
    checked = Checked.of(tmp_path / "out", [study / "p05", study / "p06"])
    for column in (*TORSO_COLUMNS, *HEAD_COLUMNS, "shoulder_belt_score_mm", "belt_shoulder_distance_mm"):
        assert checked.errors(column).median() < 3, column
        assert checked.coverage(column) > 0.95, column
    for column in ("belt_curve_distance_mm", "hip_forward_mm", "head_to_restraint_mm", "head_to_fascia_mm"):
        assert checked.errors(column).median() < 4, column
    for column in ("belt_angle_deg", "torso_lean_forward_deg", "torso_lean_inboard_deg"):
        assert checked.errors(column).median() < 1, column
    assert checked.belt_state_agreement() > 0.95
    assert checked.missed_episodes(tmp_path / "out") == 0
    empty = checked.truth["status"] == "no_occupant"
    assert (checked.measured["status"][empty] == "no_occupant").all()
    assert checked.measured[empty].iloc[:, 3:].isna().all(axis=None)
    page = (tmp_path / "out/index.html").read_text()
    assert "Synthetic" in page
    assert page.count("data:image/jpeg") >= 8


def test_with_no_study_the_belted_side_is_found_and_positions_stay_empty(study, tmp_path):
    assert (
        posture("analyze", study / "p05", study / "p06", "--annotations", study / "test.json", "--out", "out")
        == 0
    )
    checked = Checked.of(tmp_path / "out", [study / "p05", study / "p06"])
    assert checked.errors("belt_shoulder_distance_mm").median() < 5
    assert checked.measured[[*TORSO_COLUMNS, *HEAD_COLUMNS]].isna().all(axis=None)


def test_results_and_labels_stay_with_their_own_recording(study, tmp_path, capsys):
    for day in ("monday", "tuesday"):
        shutil.copytree(study / "p01", f"{day}/p01")
        shutil.copy(study / "train.json", day)
    assert posture("analyze", "monday/p01", "--annotations", "monday/train.json", "--out", "out") == 0
    assert posture("analyze", "tuesday/p01", "--annotations", "tuesday/train.json", "--out", "out") == 1
    assert "holds the results of" in capsys.readouterr().err
    shutil.copy(study / "realsense/p05.db3", "monday")
    assert posture("analyze", "monday/p05.db3", "--annotations", "monday/train.json", "--out", "out") == 1
    assert "does not say which frames" in capsys.readouterr().err


def test_a_real_person_has_the_known_distances_and_no_belt(real):
    assert (
        posture(
            "analyze", real / "rgbd_person", "--annotations", real / "rgbd_person/labels.json", "--out", "out"
        )
        == 0
    )
    table = pd.read_csv("out/rgbd_person/frames.csv")
    assert (table["status"] == "ok").all()
    assert table["upper_sternum_z_mm"].between(890, 920).all()
    for part, low, high in (("shoulder", 311, 334), ("eye", 48, 70)):
        apart = np.linalg.norm(points(table, f"left_{part}") - points(table, f"right_{part}"), axis=1)
        assert ((low < apart) & (apart < high)).all(), apart
    assert table[["belt_state", "belt_shoulder_distance_mm"]].isna().all(axis=None)


def test_a_hole_an_edge_or_a_hand_gives_no_wrong_depth():
    raw = np.full((240, 200), 800, np.uint16)
    raw[98:103, 148:153] = 0  # a hole on the left shoulder
    raw[:96, 40:60] = 1600  # the cabin, just above the right shoulder
    raw[85:115, 85:115] = 690  # a hand before the sternum
    raw[45:56, 101:] = 1600  # the cabin, beside the nose
    pixels, depth = seated_pixels(), DepthImage(raw, 1, Lens(200, 240, (600, 600), (100, 100)))
    depths = keypoints_mm(pixels, np.zeros(18, bool), depth, Torso.fit(chest_of(pixels), depth, None))[:, 2]
    assert depths[[*SHOULDERS, STERNUM, INDEX["nose"]]] == pytest.approx(800, abs=10)


def labelled_frames(study):
    setups = Study(study / "study.yaml")
    for labels in read_annotations(study / "test.json")[::3]:
        yield (
            Sighting.of_labels(labels, labels.size),
            depth_beside(labels.path),
            setups.setup_of(labels.folder),
        )


def assert_alike(row, expected, tolerance):
    assert (row["status"], row.get("belt_state")) == (expected["status"], expected.get("belt_state"))
    values, wanted = ([each.get(name, np.nan) for name in MEASUREMENTS] for each in (row, expected))
    assert values == pytest.approx(wanted, abs=tolerance, nan_ok=True)


def test_a_mirrored_scene_has_the_same_measurements(study):
    flip = np.array([-1, 1, 1])
    for seen, depth, setup in labelled_frames(study):
        lens, last = depth.lens, depth.lens.width - 1
        mirrored = DepthImage(
            depth.raw[:, ::-1],
            depth.unit_mm,
            replace(lens, centre_px=(last - lens.centre_px[0], lens.centre_px[1])),
        )
        pixels = (seen.pixels * [-1, 1] + [last, 0])[MIRRORED]
        other = Sighting(
            seen.occupied, pixels, *(part[MIRRORED] for part in seen[2:5]), seen.belt[:, ::-1], labelled=True
        )
        side = "left" if setup.seat_side == "right" else "right"
        assert_alike(
            measure(other, mirrored, moved(setup, np.diag(flip), side)), measure(seen, depth, setup), 1
        )


def moved(setup, matrix, side):
    axes = {name: (matrix @ axis).tolist() for name, axis in setup.vehicle_axes}
    points = {
        name: (matrix @ getattr(setup, name)).tolist()
        for name in ("seat_point_mm", "head_restraint_point_mm")
    }
    return Setup(**setup.model_dump() | points | {"vehicle_axes": axes, "seat_side": side})


def test_a_camera_that_is_turned_and_tilted_gives_the_same_measurements():
    drive, differences = Drive(np.random.default_rng(5), outboard=1, size=(848, 480)), []
    turn = rotation(0, 0, 15)[0] @ rotation(4, 0, 0)[0]
    camera = drive.camera
    cameras = camera, replace(camera, axes=camera.axes @ turn)
    for moment in drive.moments(10, 3):
        rows = []
        for drive.camera in cameras:
            exposure = moment.expose(drive.camera)
            write_json(Path("labels.json"), coco_document([label("a.png", exposure, moment.body)]))
            if moment.body:
                lens = Lens(480, 848, (camera.focal_px,) * 2, tuple(camera.centre_px))
                seen = Sighting.of_labels(read_annotations(Path("labels.json"))[0], (848, 480))
                depth = DepthImage(exposure.sensed_depth(drive.rng)[0], 1000, lens)
                rows.append(measure(seen, depth, Setup(path="a", **calibration_of(drive))))
        differences += [pd.DataFrame(rows).reindex(columns=MEASUREMENTS).diff().abs()] if rows else []
    # Each side has its own depth noise and holes.
    assert (pd.concat(differences).median().drop("belt_curve_distance_mm") < 3).all()


def test_webbing_with_no_depth_and_a_stray_patch_leave_the_belt_as_it_was(study):
    differences = []
    for seen, depth, setup in labelled_frames(study):
        if expected := measure(seen, depth, setup).get("belt_shoulder_distance_mm"):
            belt = seen.belt.copy()
            u, v = seen.pixels[
                INDEX["left_shoulder" if setup.seat_side == "right" else "right_shoulder"]
            ].astype(int)
            belt[v + 10 : v + 20, u - 5 : u + 5] = True
            row = measure(seen._replace(belt=belt), replace(depth, raw=depth.raw * ~seen.belt), setup)
            differences.append(abs(row["belt_shoulder_distance_mm"] - expected))
    assert np.median(differences) < 3


def test_what_cannot_be_right_is_not_measured(study):
    seen, depth, setup = next(
        each for each in labelled_frames(study) if measure(*each).get("belt_state") == "mid_shoulder"
    )
    other_seat = setup.model_copy(update={"seat_side": "left" if setup.seat_side == "right" else "right"})
    for row, status in (
        (measure(seen, depth, other_seat), "no_belt_line"),
        (measure(seen._replace(pixels=seen.pixels[MIRRORED]), depth, setup), "no_keypoints"),
    ):
        assert (row["status"], row["belt_state"], row.get("belt_shoulder_distance_mm")) == (
            status,
            "worn",
            None,
        )


def test_someone_behind_the_seat_is_not_its_occupant(study):
    seen, depth, setup = next(each for each in labelled_frames(study) if each[0].occupied)
    assert measure(seen, replace(depth, unit_mm=2 * depth.unit_mm), setup) == {"status": "no_occupant"}


def test_the_papers_method_takes_one_pixel_along_the_cameras_axes(study, tmp_path):
    arguments = [study / "p05", "--annotations", study / "test.json", "--study", study / "study.yaml"]
    assert posture("analyze", *arguments, "--method=paper", "--out", "out") == 0
    checked = Checked.of(tmp_path / "out", [study / "p05"])
    table, seat_mm = checked.measured, Study(study / "study.yaml").setup_of(study / "p05").seat_point_mm
    row = table.dropna(subset="torso_forward_mm").iloc[0]
    raw = read_image(study / f"p05/depth/{row['frame']:06}.png")
    assert row["upper_sternum_z_mm"] == raw[round(row["upper_sternum_v"]), round(row["upper_sternum_u"])]
    assert row["torso_forward_mm"] == pytest.approx(seat_mm[2] - row["upper_sternum_z_mm"], abs=0.1)
    for state, sign in (("neck", -1), ("under_arm", 1)):
        assert sign * table["belt_shoulder_distance_mm"][checked.truth["belt_state"] == state].median() > 0
    assert "tilted camera" in (tmp_path / "out/index.html").read_text()


def test_faces_are_blurred_also_where_none_was_found():
    picture = np.random.default_rng(0).integers(0, 255, (200, 200, 3), np.uint8)
    masked = without_faces(picture, seated_pixels())
    assert masked[:100].std() < 10
    assert (masked[130:, 70:130] == picture[130:, 70:130]).all()
    assert without_faces(picture, np.full((18, 2), np.nan)).std() < 10


def test_a_bad_recording_is_named_and_the_rest_go_on(study, tmp_path, capsys):
    shutil.copytree(study, "study", ignore=shutil.ignore_patterns("realsense"))
    (tmp_path / "study/p01/depth/000004.png").write_bytes(b"")
    settings = yaml.safe_load((study / "study.yaml").read_text())
    settings["recordings"][2]["participant"] = "<script>alert(1)</script>"
    (tmp_path / "study/study.yaml").write_text(yaml.safe_dump(settings))
    assert (
        posture(
            "analyze",
            "study/p01",
            "study/p02",
            "--annotations",
            "study/train.json",
            "--study",
            "study/study.yaml",
            "--out",
            "out",
        )
        == 1
    )
    assert "p01/depth/000004.png is damaged" in capsys.readouterr().err
    assert [path.parent.name for path in tmp_path.glob("out/*/frames.csv")] == ["p02"]
    assert "p01 is not included" in (tmp_path / "out/index.html").read_text()
    assert "&lt;script&gt;" in (tmp_path / "out/index.html").read_text()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"rotaton": 90}, "recordings.0.rotaton: unknown key"),
        ({"rotation": 45}, "recordings.0.rotation"),
        ({"rotation": "90", "seat_side": "Right"}, "check the recording's rotation"),
        ({"seat_point_mm": [0, 0, 900]}, "needs seat_side and vehicle_axes"),
        ({"path": "elsewhere"}, "does not list"),
    ],
)
def test_a_mistake_in_the_study_file_is_named(study, tmp_path, capsys, change, cause):
    (tmp_path / "study.yaml").write_text(
        yaml.safe_dump({"recordings": [{"path": str(study / "p01")} | change]})
    )
    assert (
        posture(
            "analyze",
            study / "p01",
            "--annotations",
            study / "train.json",
            "--study",
            "study.yaml",
            "--out",
            "out",
        )
        == 1
    )
    assert cause in capsys.readouterr().err


def test_a_real_belt_that_curves_is_followed_up_to_the_shoulder(real):
    for labels in read_annotations(real / "cabin_video/train.json"):
        seen = Sighting.of_labels(labels, labels.size)
        if seen.belt.sum() > 1500:
            chest = chest_of(seen.found_pixels)
            places = chest.places(webbing_pixels(seen.belt, chest))
            _, course = judge(places, np.nan, None, BeltRoutes())
            assert course.left_at(0) == pytest.approx(places[np.abs(places[:, 1]) < 0.05, 0].mean(), abs=0.05)

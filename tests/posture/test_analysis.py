import shutil

import numpy as np
import pandas as pd
import pytest
import yaml

from incabin.posture.camera import DepthImage, Lens
from incabin.posture.measurements import HEAD_COLUMNS, TORSO_COLUMNS
from incabin.posture.overlay import without_faces
from incabin.posture.skeleton import INDEX, SHOULDERS, STERNUM
from incabin.posture.surface import keypoints_mm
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
        # The belt's line also depends on how much of the belt the hands hide.
        bound_mm = 6 if column == "belt_shoulder_distance_mm" else 5
        assert checked.errors_mm(column).median() < bound_mm, column
        assert checked.coverage(column) > 0.6, column
    assert checked.belt_state_agreement() > 0.85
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
    assert checked.errors_mm("belt_shoulder_distance_mm").median() < 5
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
    raw = np.full((200, 200), 800, np.uint16)
    raw[98:103, 148:153] = 0  # a hole on the left shoulder
    raw[:100, 40:60] = 1600  # the cabin, just above the right shoulder
    raw[85:115, 85:115] = 690  # a hand before the sternum
    depths = keypoints_mm(seated_pixels(), DepthImage(raw, 1, Lens(200, 200, (600, 600), (100, 100))))[:, 2]
    assert depths[SHOULDERS] == pytest.approx(800)
    assert np.isnan(depths[STERNUM])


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
    assert [path.parent.name for path in tmp_path.glob("out/*/*.csv")] == ["p02"]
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

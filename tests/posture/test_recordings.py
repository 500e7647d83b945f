import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from incabin.io.errors import UserError
from incabin.posture.recordings import open_recording
from incabin.posture.study import Study
from incabin.synthetic.camera import Camera
from incabin.synthetic.realsense_file import RealSenseWriter
from tests.support import write_video


def write_db3(path, frames, without_colour=(), compressed=True):
    camera = Camera.mounted(np.random.default_rng(0), (1, 0, 0), (0, 0, 0), (64, 48), 60)
    with closing(RealSenseWriter(path, camera, 30, compressed=compressed)) as writer:
        for number in range(frames):
            colour = None if number in without_colour else np.full((64, 48, 3), [number, 0, 255], np.uint8)
            writer.add(np.full((64, 48), 500 + number, np.uint16), colour)


def test_every_depth_frame_comes_and_none_with_stale_colour(tmp_path):
    write_db3(tmp_path / "a.db3", 40, without_colour={0, 9, 10, 39}, compressed=False)
    frames = list(open_recording(tmp_path / "a.db3").frames())
    assert [frame.depth.raw[0, 0] - 500 for frame in frames] == list(range(40))
    assert [frame.number for frame in frames if frame.colour is None] == [0, 9, 10, 39]
    assert all(
        frame.colour[0, 0].tolist() == [frame.number, 0, 255] for frame in frames if frame.colour is not None
    )
    assert frames[30].time_s == pytest.approx(1)


def test_damage_in_mid_file_is_not_taken_for_the_end(tmp_path):
    write_db3(tmp_path / "a.db3", 20)
    with closing(sqlite3.connect(tmp_path / "a.db3")) as database, database:
        depths = (
            "SELECT messages.id FROM messages JOIN topics ON topic_id = topics.id "
            "WHERE name LIKE '%Depth_0/image/data%'"
        )
        database.execute(f"UPDATE messages SET data = x'00' WHERE id = ({depths} LIMIT 1 OFFSET 10)")
    with pytest.raises(UserError, match="damaged"):
        list(open_recording(tmp_path / "a.db3").frames())


@pytest.mark.parametrize("name", ["a.bag", "a.db3", "a.mp4", "a.txt"])
@pytest.mark.parametrize(
    "content", [b"", b"not a recording" * 100, b"\xff\xfe\n" * 100], ids=["empty", "text", "bytes"]
)
def test_a_file_that_is_no_recording_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=name):
        list(open_recording(tmp_path / name).frames())


def test_a_bag_keeps_its_depth_unit_and_its_gaps(real):
    frames = list(open_recording(real / "realsense/numbered.bag").frames())
    assert [frame.depth.raw[0, 0] for frame in frames] == list(range(40))
    assert [frame.number for frame in frames if frame.colour is None] == [7, 21]
    assert frames[0].depth.unit_mm == pytest.approx(0.1)


def test_a_folder_pairs_its_images_by_name(study, tmp_path):
    folder = shutil.copytree(study / "p01", tmp_path / "drive")
    (folder / "color/000002.jpg").unlink()
    (folder / "depth/000005.png").unlink()
    frames = list(open_recording(folder).frames())
    assert [frame.number for frame in frames if frame.colour is None] == [2]
    assert [frame.number for frame in frames if frame.depth is None] == [5]


def test_a_row_major_matrix_is_refused(study, tmp_path):
    folder = shutil.copytree(study / "p01", tmp_path / "drive")
    intrinsic = json.loads((folder / "intrinsic.json").read_text())
    intrinsic["intrinsic_matrix"] = np.reshape(intrinsic["intrinsic_matrix"], (3, 3)).T.ravel().tolist()
    (folder / "intrinsic.json").write_text(json.dumps(intrinsic))
    with pytest.raises(UserError, match="column by column"):
        open_recording(folder)


@pytest.mark.parametrize("suffix", ["mkv", "avi"])
def test_a_video_that_was_cut_short_is_not_taken_for_whole(tmp_path, suffix):
    write_video(path := tmp_path / f"drive.{suffix}", [*range(250)] * 2)
    assert len(open_recording(path)) == 500
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(UserError, match="not a whole video"):
        open_recording(path)


def test_names_in_a_study_file_stay_as_typed(tmp_path):
    (tmp_path / "study.yaml").write_text(
        "recordings:\n- {path: 001, participant: 010}\n- {path: b, participant: no}"
    )
    setups = Study(tmp_path / "study.yaml").setups.values()
    assert [(str(each.path), each.participant) for each in setups] == [("001", "010"), ("b", "no")]

import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from incabin.activity.clips import ClipReader, ClipTable
from incabin.activity.frame_store import FrameStore
from incabin.activity.labels import IntervalLabels
from incabin.activity.layout import DAD_SOURCES, Tree, usual_sources
from incabin.activity.sources import describe_source
from incabin.activity.spec import ClipShape
from incabin.activity.splits import labelled
from incabin.io.errors import UserError
from incabin.io.images import write_image
from tests.support import write_frames, write_video

CLIP = ClipShape(6, 8, frames=2, stride=1, frame_step=1)


@pytest.fixture
def drive(tmp_path):
    return tmp_path / "données d'essai" / "anna" / "drinking"


def stored(drive, clip=CLIP):
    recordings = Tree(drive.parents[1]).recordings("train")
    sources = tuple(describe_source(name, recordings) for name in usual_sources(recordings))
    return ClipReader(FrameStore(drive.parents[2] / "store", clip, sources).load(recordings), sources, clip)


def values(reader, source):
    rows = np.arange(len(reader.recordings[0].kept))[None]
    return reader.read(ClipTable(np.zeros(1, int), rows)).frames[source].numpy()[:, 0, 0, 0].tolist()


def test_frames_are_ordered_by_number_and_litter_is_ignored(drive):
    write_frames(drive / "side", range(12), suffix="PNG")
    (drive / "side" / "._img_3.png").write_text("resource fork")
    (drive / "side" / "Thumbs.db").write_text("")
    assert values(stored(drive), "side") == list(range(12))


def test_grey_colour_16_bit_and_video_sources_keep_their_values(drive):
    write_frames(drive / "depth", range(4), dtype=np.uint16, scale=9000)
    write_frames(drive / "grey_as_rgb", range(4), shape=(12, 16, 3))
    write_video(drive / "ir.mp4", [0, 60, 120, 180])
    for number in range(4):
        write_image(drive / "rgb" / f"img_{number}.png", np.full((12, 16, 3), [200, number, 0], np.uint8))
    reader = stored(drive)
    kinds = {source.name: (source.channels, source.bits) for source in reader.sources}
    assert kinds == {"depth": (1, 16), "grey_as_rgb": (1, 8), "ir": (1, 8), "rgb": (3, 8)}
    assert values(reader, "depth") == [0, 9000, 18000, 27000]
    assert values(reader, "ir") == pytest.approx([0, 60, 120, 180], abs=3)
    assert values(reader, "rgb") == [200] * 4


def test_a_missing_frame_is_reported_and_shifts_nothing(drive, caplog):
    write_frames(drive / "a", range(10))
    write_frames(drive / "b", [0, 1, 2, 3, 5, 7, 8, 9])
    reader = stored(drive, ClipShape(6, 8, 2, 1, frame_step=2))
    assert values(reader, "a") == [0, 2, 4, 6, 8]
    assert values(reader, "b") == [0, 2, 2, 2, 8]
    assert "anna/drinking/b (4, 6)" in caplog.text
    present = reader.present(ClipTable(np.zeros(2, int), np.array([[1, 2], [2, 3]])))
    assert present.tolist() == [[True, True], [True, False]]


def test_a_frame_dropped_from_a_video_shifts_nothing(drive, caplog):
    write_video(drive / "a.mp4", range(0, 200, 20))
    write_video(drive / "b.mp4", range(0, 200, 20), dropped={3, 4})
    assert values(stored(drive), "b") == pytest.approx([0, 20, 40, 40, 40, 100, 120, 140, 160, 180], abs=4)
    assert "anna/drinking/b (3, 4)" in caplog.text


def test_an_unreadable_file_is_named(drive, caplog):
    write_frames(drive / "a", range(4))
    (drive / "a" / "img_2.png").write_bytes(b"")
    assert stored(drive).recordings[0].tracks["a"].present.tolist() == [True, True, False, True]
    assert "img_2.png is damaged" in caplog.text


def test_only_what_changed_or_was_interrupted_is_built_again(drive):
    for source in "abc":
        write_frames(drive / source, range(4))
    tracks = stored(drive).recordings[0].tracks
    built = {name: track.pixels.stat().st_mtime_ns for name, track in tracks.items()}
    write_image(drive / "a" / "img_1.png", np.full((12, 16), 77, np.uint8))
    tracks["b"].pixels.with_suffix(".npz").unlink()
    assert values(stored(drive), "a") == [0, 77, 2, 3]
    assert [tracks[name].pixels.stat().st_mtime_ns == built[name] for name in "abc"] == [False, False, True]


def test_nothing_is_written_without_room_for_it(drive, monkeypatch):
    write_frames(drive / "a", range(4))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=100))
    with pytest.raises(UserError, match="GB are free"):
        stored(drive)
    assert not list(drive.parents[2].glob("store/*.npy"))


def test_a_change_of_bit_depth_is_refused(drive):
    write_frames(drive / "a", range(1, 4))
    write_frames(drive / "a", [0], dtype=np.uint16)
    with pytest.raises(UserError, match="uint16 pixels, and the source a is 8-bit"):
        stored(drive)


@pytest.mark.parametrize("root", ["download", "download/DAD", "download/DAD/DAD"])
def test_dad_is_found_as_it_unpacks(tmp_path, root):
    for recording in ("Tester1/drinking", "Tester10/drinking", "Tester2/drinking", "val01/rec1"):
        for source in (*DAD_SOURCES, "front_depth_strong"):
            write_frames(tmp_path / "download/DAD/DAD" / recording / source, [0])
    (tmp_path / "download/DAD/DAD/Tester1/drinking/empty").mkdir()
    (tmp_path / "download/DAD/DAD/LABEL.csv").touch()
    tree = Tree(tmp_path / root)
    assert [recording.subject for recording in tree.recordings("train")] == ["Tester1", "Tester2", "Tester10"]
    assert [recording.name for recording in tree.recordings("test")] == ["rec1"]
    assert usual_sources(tree.recordings("train")) == list(DAD_SOURCES)
    assert tree.label_file().name == "LABEL.csv"


def test_a_drive_that_is_not_labelled_yet_becomes_no_activity(tmp_path, caplog):
    for recording in ("anna/monday", "anna/tuesday", "anna/reading", "bob/reading", "bob/normal_driving_1"):
        write_frames(tmp_path / "data" / recording / "side", range(4))
    (tmp_path / "labels.csv").write_text("anna,monday,0,3,drinking\nanna,wensday,0,3,N\n")
    recordings = stored(tmp_path / "data/anna/monday").recordings
    split = labelled(
        recordings, IntervalLabels(tmp_path / "labels.csv", "normal_driving"), ["normal_driving"]
    )
    assert split.activities == ["drinking", "normal_driving", "reading"]
    assert len(split.recordings) == 4
    assert "nothing labels them: anna/tuesday" in caplog.text
    assert "not there: anna/wensday" in caplog.text

import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pytest

from experiments.activity.__main__ import VERBS as ACTIVITY_VERBS
from experiments.posture.__main__ import VERBS as POSTURE_VERBS
from incabin.io.documents import read_versioned, read_yaml, write_json
from incabin.io.errors import UserError
from incabin.io.files import atomic, exclusive
from incabin.io.names import distinct_stems
from incabin.io.video import Video
from tests.support import command, write_video


def test_a_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "result.txt"
    path.write_text("old")

    def fail_halfway():
        with atomic(path) as draft:
            draft.write_text("ne")
            raise OSError("No space left on device")

    with pytest.raises(OSError, match="No space"):
        fail_halfway()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_two_commands_cannot_write_to_one_folder(tmp_path):
    with exclusive(tmp_path), pytest.raises(UserError, match="Another command"), exclusive(tmp_path):
        pass


def test_a_later_format_is_refused(tmp_path):
    write_json(tmp_path / "a.json", {"format_version": 2})
    with pytest.raises(UserError, match="Upgrade"):
        read_versioned(tmp_path / "a.json", 1)


def test_a_repeated_yaml_key_is_an_error(tmp_path):
    (tmp_path / "a.yaml").write_text("rotation: 90\nrotation: 0\n")
    with pytest.raises(UserError, match="line 2 repeats"):
        read_yaml(tmp_path / "a.yaml")


def test_recordings_of_one_name_get_folders_of_their_own():
    paths = [Path("/a/drive.bag"), Path("/b/Drive.bag"), Path("/b/other.mp4")]
    assert distinct_stems(paths) == ["a-drive.bag", "b-Drive.bag", "other"]


def test_video_gives_every_frame_with_its_time(tmp_path):
    write_video(tmp_path / "a.mp4", range(0, 200, 10), rate=5)
    times, frames = zip(*Video(tmp_path / "a.mp4").frames(), strict=True)
    assert times == pytest.approx(np.arange(20) / 5)
    assert [frame.mean() for frame in frames] == pytest.approx(range(0, 200, 10), abs=3)


def test_a_cut_video_is_not_taken_for_a_short_one(tmp_path):
    path = tmp_path / "a.mp4"
    write_video(path, range(100), options={"movflags": "faststart"})
    with av.open(path) as container:
        middle = [packet.pos for packet in container.demux() if packet.size][50]
    path.write_bytes(path.read_bytes()[:middle])
    with pytest.raises(UserError, match="not a whole video"):
        list(Video(path).frames())


@pytest.mark.parametrize(("module", "verbs"), [("activity", ACTIVITY_VERBS), ("posture", POSTURE_VERBS)])
def test_help_lists_every_verb_without_loading_torch(module, verbs):
    python, *rest = command(f"experiments.{module}", "--help")
    result = subprocess.run([python, "-X", "importtime", *rest], capture_output=True, text=True, check=True)
    assert all(verb in result.stdout for verb in verbs)
    assert "torch" not in result.stderr


def test_the_library_imports_without_lightning():
    script = (
        "import importlib, pkgutil, sys, incabin\n"
        "sys.modules['lightning'] = sys.modules['wandb'] = None\n"
        "print(len([importlib.import_module(m.name) for m in pkgutil.walk_packages(incabin.__path__, "
        "'incabin.')]))"
    )
    assert int(subprocess.check_output([sys.executable, "-c", script])) > 40

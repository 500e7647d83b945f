"""Resuming, sharing out, and never mixing."""

import json
import subprocess
from pathlib import Path

import pandas as pd
import pytest
import yaml

from incabin.io.files import write_text
from incabin.io.video import Video
from incabin.posture import analysis
from tests.support import command, posture


@pytest.fixture
def measured(monkeypatch):
    """Counts the frames that are measured, and can interrupt after some."""
    counts, measure = {"frames": 0, "stop_at": None}, analysis.measure

    def counting(*arguments):
        counts["frames"] += 1
        if counts["frames"] == counts["stop_at"]:
            raise KeyboardInterrupt
        return measure(*arguments)

    monkeypatch.setattr(analysis, "measure", counting)
    monkeypatch.setattr(analysis, "FRAMES_A_PART", 8)
    return counts


def labelled(study, *recordings):
    return ["analyze", *recordings, "--annotations", study / "test.json"]


def test_an_interrupted_analysis_resumes_to_the_results_of_an_unbroken_one(study, measured):
    arguments = [*labelled(study, study / "realsense/p05.db3"), "--study", study / "study.yaml", "--video"]
    assert posture(*arguments, "--out=whole") == 0
    measured.update(frames=0, stop_at=20)
    assert posture(*arguments, "--out=broken") == 130
    assert not Path("broken/p05/frames.csv").exists()
    measured.update(frames=0, stop_at=None)
    for _ in range(2):
        assert posture(*arguments, "--out=broken") == 0
    assert measured["frames"] == 30 - 16
    for name in ("p05/frames.csv", "episodes.csv", "index.html"):
        assert Path("broken", name).read_text() == Path("whole", name).read_text()
    times_s = [time_s for time_s, _ in Video(Path("broken/p05/overlay.mp4")).frames()]
    assert times_s == pytest.approx([frame / 3 for frame in range(30)], abs=0.01)


def test_other_settings_start_anew_and_other_labels_are_refused(study, measured, capsys):
    measured["stop_at"] = 20
    assert posture(*labelled(study, study / "p05"), "--out=out") == 130
    measured.update(frames=0, stop_at=None)
    assert posture(*labelled(study, study / "p05"), "--study", study / "study.yaml", "--out=out") == 0
    assert measured["frames"] == 30
    for other in (["--method=paper"], ["--annotations", study / "train.json"]):
        assert posture(*labelled(study, study / "p06"), *other, "--out=out") == 1
        assert "holds results from the labels test.json" in capsys.readouterr().err


def test_finished_results_outlast_a_failed_second_analysis_but_leave_the_report(study, tmp_path, measured):
    assert posture(*labelled(study, study / "p05"), "--out=out") == 0
    before = Path("out/p05/frames.csv").read_text()
    (tmp_path / "study.yaml").write_text(
        yaml.safe_dump({"recordings": [{"path": str(study / "p05"), "rotation": 90}]})
    )
    assert posture(*labelled(study, study / "p05"), "--study=study.yaml", "--out=out") == 1
    assert posture("report", "out") == 1
    assert Path("out/p05/frames.csv").read_text() == before
    measured["frames"] = 0
    assert posture(*labelled(study, study / "p05"), "--out=out") == 0
    assert measured["frames"] == 0


def test_nothing_is_overwritten_by_mistake(study, capsys):
    assert posture(*labelled(study, study / "p05"), "--study", study / "study.yaml", "--out=out") == 0
    for name in ("mine/episodes.csv", "theirs/p05/overlay.mp4"):
        write_text(Path(name), "kept")
    for out, cause in (("out", "Give --study"), ("mine", "not from `analyze`"), ("theirs", "other files")):
        assert posture(*labelled(study, study / "p05"), "--out", out) == 1
        assert cause in capsys.readouterr().err


def test_faces_that_were_asked_for_once_stay_out_of_a_later_page(study):
    assert posture(*labelled(study, study / "p05"), "--show_faces", "--out=out") == 0
    assert posture(*labelled(study, study / "p06"), "--out=out") == 0
    assert set(pd.read_csv("out/gallery.csv")["recording"]) == {"p06"}


def test_torchrun_shares_the_recordings_out_and_a_bad_one_stops_no_other(study):
    launcher = command(
        "torch.distributed.run",
        "--nproc_per_node=2",
        "--master_addr=127.0.0.1",
        "--master_port=29517",
        "-m",
        "--",
        "experiments.posture",
    )
    Path("empty.mp4").touch()
    arguments = labelled(study, study / "p05", "empty.mp4", study / "p06")
    assert subprocess.run([*launcher, *map(str, arguments), "--out=out"]).returncode == 1
    assert pd.read_csv("out/coverage.csv")["recording"].tolist() == ["p05", "p06"]


def test_report_merges_what_slurm_tasks_wrote_apart(study, monkeypatch, capsys):
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "2")
    for task, name in enumerate(("p05", "p06")):
        monkeypatch.setenv("SLURM_PROCID", str(task))
        assert posture(*labelled(study, study / "p05", study / "p06"), f"--out=node{task}") == 0
        assert [path.name for path in Path(f"node{task}").glob("[!.]*")] == [name]
    Path("node1/p06").rename("node0/p06")
    assert posture("report", "node0") == 0
    assert pd.read_csv("node0/coverage.csv")["frames"].tolist() == [30, 30]
    about = Path("node0/p06/analysis.json")
    about.write_text(json.dumps(json.loads(about.read_text()) | {"observer": "another"}))
    assert posture("report", "node0") == 1
    assert "mixes results" in capsys.readouterr().err

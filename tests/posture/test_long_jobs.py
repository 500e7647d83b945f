"""Resuming, sharing out, and never mixing."""

import json
import shutil
import subprocess
from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pytest
import torch
import yaml

from incabin.io.errors import UserError
from incabin.io.files import write_text
from incabin.io.video import Video
from incabin.posture import analysis
from lightning_modules.belt import Belt
from tests.support import QUIET, command, posture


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


def test_an_interrupted_analysis_with_faces_leaves_none_behind(study, measured):
    arguments = [*labelled(study, study / "p05"), "--out=out"]
    assert posture(*arguments) == 0
    pictures = set(Path("out").rglob("*.jpg"))
    measured.update(frames=0, stop_at=12)
    assert posture(*arguments, "--show_faces") == 130
    assert set(Path("out").rglob("*.jpg")) > pictures
    assert posture(*arguments) == 0
    assert set(Path("out").rglob("*.jpg")) == pictures


def test_results_stay_finished_when_their_project_moves(study, measured):
    shutil.copytree(study / "p01", "project/p01")
    shutil.copy(study / "train.json", "project")
    for folder in ("project", "moved"):
        Path("project").rename(folder)
        assert (
            posture("analyze", f"{folder}/p01", f"--annotations={folder}/train.json", f"--out={folder}/out")
            == 0
        )
    assert measured["frames"] == 10


def test_a_resumed_belt_run_lowers_its_learning_rate_when_an_unbroken_one_does(study, monkeypatch):
    model = ["--preset=paper-belt", "--model.encoder=resnet10t", "--model.weights=null", "--model.side=64"]
    length = ["--trainer.max_epochs=2", "--trainer.limit_train_batches=1", "--trainer.limit_val_batches=1"]
    arguments = [
        "fit",
        "--data.annotations",
        study / "train.json",
        "--data.batch_size=2",
        *model,
        *length,
        *QUIET,
    ]
    assert posture(*arguments, "--run=whole") == 0
    with monkeypatch.context() as patch:
        patch.setattr(Belt, "on_train_epoch_start", Mock(side_effect=[None, UserError("Stopped.")]))
        assert posture(*arguments, "--run=broken") == 1
    assert posture("fit", "--run=broken", "--data.workers=1") == 0
    whole, broken = (
        torch.load(f"{run}/checkpoints/last.ckpt")["lr_schedulers"] for run in ("whole", "broken")
    )
    assert broken == whole
    assert whole[0]["last_epoch"] == 2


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

import json
import shutil
import subprocess
import time
from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pytest
import torch
import yaml
from safetensors.torch import load_file

from incabin.activity.network import ActivityModel
from incabin.activity.scoring import HEADLINE
from incabin.runtime.machine import best_device, has_fast_bfloat16
from incabin.synthetic.dad import SimulatedDad
from lightning_modules.activity import SuMoCo
from tests.support import BRIEF, QUIET, TINY, activity, command, metrics, write_frames


@pytest.fixture(scope="module")
def dad(tmp_path_factory):
    """Enough drivers to learn from, and test activities that last well beyond a clip."""
    folder = tmp_path_factory.mktemp("drivers") / "DAD"
    SimulatedDad(
        seed=11,
        training_drivers=14,
        test_drivers=3,
        normal_recordings=2,
        seconds=1,
        test_seconds=5,
        frame_rate=8,
        size=(36, 48),
    ).write(folder)
    return folder


@pytest.fixture(scope="module")
def run(dad, tmp_path_factory):
    folder = tmp_path_factory.mktemp("activity")
    length = ["--trainer.max_epochs=2", "--data.least_epoch_clips=2000", "--data.size=[36,48]"]
    places = ["--data.root", dad, "--data.store", folder / "store", "--run", folder / "run"]
    assert activity("fit", *places, *TINY, *length) == 0
    assert activity("test", "--run", folder / "run", *QUIET) == 0
    return folder / "run"


def test_training_learns_what_holds_for_other_drivers(run):
    scores = metrics(run)
    assert scores["synthetic"] is True
    assert scores["map_macro"] > 0.35  # Chance is 1/9.
    assert scores["auc_roc"] > 0.6
    assert all(0 <= value <= 1 for name, value in scores.items() if not name.endswith(("_s", "_hour")))


def test_a_test_reports_both_protocols_and_every_subset_of_sources(run):
    scores = metrics(run)
    assert {
        "published_map_classes",
        "auc_roc_unseen",
        "map_macro_driver_val02",
        "auc_roc_low",
    } <= scores.keys()
    assert sum(name.startswith("auc_roc_with_") for name in scores) == 14
    assert scores["auc_roc_lost_0"] == pytest.approx(scores["auc_roc"])
    for fault in ("lost", "black", "frozen"):
        assert scores[f"map_macro_{fault}_3"] < scores["map_macro"]
    assert {path.stem for path in run.glob("figures/*.png")} == {"confusion", "curves", "samples"}


def test_a_lost_source_scores_as_a_deleted_folder(run, dad, tmp_path):
    shutil.copytree(dad, "data", ignore=shutil.ignore_patterns("Tester*", "top_*"))
    assert activity("test", "--run", run, "--data.root", "data", "--out", "out", *QUIET) == 0
    expected = metrics(run)["map_macro_with_front_IR+front_depth"]
    assert metrics(tmp_path / "out")["map_macro"] == pytest.approx(expected, abs=2e-3)


def test_a_moved_model_predicts_every_frame_and_score_agrees_with_test(run, dad, tmp_path):
    (tmp_path / "moved").mkdir()
    for name in ("model.json", "model.safetensors"):
        shutil.copy(run / name, "moved")
    assert activity("predict", "--run", "moved", "--data.root", dad, "--data.decide_every=4", *QUIET) == 0
    table = pd.read_csv("moved/predictions.csv")
    assert list(table.columns[:4]) == ["subject", "recording", "frame", "p_normal_driving"]
    assert len(table) == len(list(dad.glob("val*/*/top_IR/*.png")))
    assert activity("score", "moved/predictions.csv", "--labels", dad / "labels.csv", "--out", "scored") == 0
    for name in HEADLINE:
        assert metrics(tmp_path / "scored")[name] == pytest.approx(metrics(run)[name], abs=2e-3)


def test_scores_that_are_replaced_stay_in_a_folder_of_earlier_ones(run, dad):
    Path("out").mkdir()
    shutil.copy(run / "metrics.json", "out")
    for _ in range(2):
        assert activity("score", run / "predictions.csv", "--labels", dad / "labels.csv", "--out=out") == 0
    (kept,) = Path("out/earlier").iterdir()
    assert kept.read_bytes() == (run / "metrics.json").read_bytes()


def test_validate_gives_the_score_that_the_model_was_chosen_by(run, capsys, monkeypatch):
    as_in_training = []
    if has_fast_bfloat16(best_device()):  # OpenVINO rounds to bfloat16 in other places than PyTorch does.
        monkeypatch.setenv("INCABIN_PLAIN", "1")
        as_in_training = ["--trainer.precision=bf16-mixed"]
    assert activity("validate", "--run", run, *QUIET, *as_in_training) == 0
    chosen_by = json.loads((run / "run.json").read_text())["validation"]["val/score"]
    assert f"map_macro              {chosen_by:.3f}" in capsys.readouterr().out


def test_mistakes_get_one_message_and_harm_nothing(run, dad, tmp_path, capsys):
    write_frames(tmp_path / "other/test/anna/drinking/side", range(3))
    for name in ("driving", "texting"):
        write_frames(tmp_path / "renamed/test/anna" / name / "top_IR", range(3))
    (tmp_path / "thesis").mkdir()
    (tmp_path / "thesis/config.yaml").write_text("mine")
    (tmp_path / "longer.yaml").write_text("data: {frames: 20}")
    (tmp_path / "hollow.yaml").write_text("trainer:\n#  max_epochs: 3\n")
    weights = (run / "model.safetensors").read_bytes()
    for arguments, cause in [
        (["fit", "--run", run], "holds a finished run"),
        (["fit", "--data.root", dad, "--run", "thesis"], "holds other files"),
        (["fit", "--data.root", "nowhere"], "nowhere is not a folder"),
        (["fit", "--data.root", dad, "--model.mask_ration=0.5"], "mask_ration"),
        (["fit", "--data.root", dad, "--data.normal_class=safe"], "Training needs safe"),
        (["fit", "--data.root", dad, "--data.sources=[rear]"], "no source called rear"),
        (["fit", "--data.root", dad, "--trainer.max_epochs=-1"], "Set --trainer.max_epochs"),
        (["test", "--run", run, "--data.sources=[top_IR]"], "has decided --data.sources"),
        (["test", "--run", run, "--config", "longer.yaml"], "has decided --data.frames"),
        (["fit", "--data.root", dad, "--config", "hollow.yaml"], "has nothing under trainer"),
        (["fit", "--data.root", dad, "--model.backbone=vit_tiny_patch16_224"], "pictures of one size only"),
        (
            ["test", "--run", run, "--data.root", "renamed"],
            "has the activities driving, texting, and the model",
        ),
        (["test", "--run", "thesis"], "has no model.json"),
        (["test", "--run", run, "--data.root", "other"], "has the sources side, and the model takes"),
    ]:
        assert activity(*arguments, *QUIET) == 1
        assert cause in capsys.readouterr().err
    assert (run / "model.safetensors").read_bytes() == weights
    assert not list(tmp_path.glob("runs/activity-*"))


def test_a_run_that_stopped_before_its_first_checkpoint_keeps_its_settings(dad, tmp_path, monkeypatch):
    assert activity("fit", "--data.root", dad, "--run", "run", *BRIEF, "--data.normal_class=safe") == 1
    with monkeypatch.context() as patch:
        patch.setattr("lightning.Trainer.fit", Mock(side_effect=KeyboardInterrupt))
        assert activity("fit", "--data.root", dad, "--run", "run", *BRIEF) == 130
    assert activity("fit", "--run", "run") == 0
    assert yaml.safe_load((tmp_path / "run/config.yaml").read_text())["data"]["root"] == str(dad)


@pytest.mark.parametrize("epoch", [0, 1])
def test_a_nan_loss_stops_the_run_and_keeps_the_last_good_checkpoint(dad, capsys, monkeypatch, epoch):
    def poisoned(module, batch, batch_idx, step=SuMoCo.training_step):
        return step(module, batch, batch_idx) * (
            torch.nan if (module.current_epoch, batch_idx) == (epoch, 1) else 1
        )

    monkeypatch.setattr(SuMoCo, "training_step", poisoned)
    length = ["--trainer.max_epochs=3", "--trainer.limit_train_batches=3", "--trainer.limit_val_batches=1"]
    assert activity("fit", "--data.root", dad, "--run", "run", *BRIEF, *length) == 1
    assert f"turned NaN in epoch {epoch}" in capsys.readouterr().err
    assert Path("run/checkpoints/last.ckpt").exists() == bool(epoch)
    if epoch:
        saved = torch.load("run/checkpoints/last.ckpt")
        assert saved["epoch"] == 0
        assert all(tensor.isfinite().all() for tensor in saved["state_dict"].values())


@pytest.mark.parametrize(
    "settings",
    [
        [
            "--preset=paper",
            "--model.width=128",
            "--data.size=[16,16]",
            "--data.sources=[top_IR,front_IR]",
            "--model.fusion_steps=2",
            "--model.mask_ratio=0.5",
        ],
        [
            "--preset=fast",
            "--model.momentum=0.9",
            "--data.size=[32,32]",
            "--data.binary=true",
            "--model.fusion=decision",
            "--model.contrastive_loss=eq10",
        ],
    ],
)
def test_each_preset_trains_through_the_entry_point(dad, tmp_path, settings):
    brief = [
        "--model.weights=null",
        "--data.batch_size=4",
        "--trainer.max_steps=2",
        "--trainer.limit_val_batches=0",
    ]
    assert activity("fit", "--data.root", dad, "--run", "run", *settings, *brief, *QUIET) == 0
    state = torch.load("run/checkpoints/last.ckpt", weights_only=True)["state_dict"]
    assert (state["queue.labels"][:, 0] >= 0).sum() == 8
    query, key = (state[f"{encoder}.projection.0.0.weight"] for encoder in ("model.encoder", "key_encoder"))
    assert 0 < (query - key).abs().max() < 0.01


def test_the_saved_model_is_the_moving_average_of_the_trained_weights(dad, monkeypatch):
    name, history = "classifier.0.0.weight", []

    def note_weights(module, *_):
        history.append(module.learner.state_dict()[name].clone())

    monkeypatch.setattr(SuMoCo, "on_train_batch_end", note_weights)
    assert activity("fit", "--data.root", dad, "--run", "run", *BRIEF, "--model.averaged_share=0.5") == 0
    expected = torch.stack(history[:4]).mean(dim=0)
    for weights in history[4:]:
        expected = 0.75 * expected + 0.25 * weights
    torch.testing.assert_close(load_file("run/model.safetensors")[name], expected)
    assert (expected - history[-1]).abs().max() > 1e-3


def test_only_a_lone_source_with_little_data_gets_members_and_each_a_whole_batch(dad, monkeypatch):
    sizes = []
    monkeypatch.setattr(SuMoCo, "on_train_batch_start", lambda _, batch, __: sizes.append(len(batch.labels)))

    def fit(run, sources, *more):
        settings = [
            "--model.members=2",
            "--model.source_vote=0.5",
            "--data.batch_size=6",
            "--data.least_epoch_clips=9000",
            *more,
        ]
        assert (
            activity("fit", "--data.root", dad, "--run", run, *BRIEF, f"--data.sources={sources}", *settings)
            == 0
        )
        design = ActivityModel.load(run).spec.architecture
        return design.members, design.source_vote, sizes[-1]

    both = ["top_IR", "front_IR"]
    assert [fit(source, [source]) for source in both] == [(2, 0.5, 12)] * 2
    assert fit("too_short", both[:1], "--data.least_epoch_clips=60") == (1, 0.5, 6)
    assert fit("together", both) == (1, 0, 6)
    assert fit("fused", both, f"--model.backbone_runs={both}", "--model.freeze_backbones=true") == (2, 0, 6)
    first, second = (
        load_file("top_IR/model.safetensors")[
            f"encoder.backbones.networks.0.network.members.{i}.appearance.weight"
        ]
        for i in range(2)
    )
    assert not first.allclose(second)


def test_print_config_shows_the_preset_that_data_chooses(dad, capsys):
    with pytest.raises(SystemExit):
        activity("fit", "--data.root", dad, "--print_config")
    assert yaml.safe_load(capsys.readouterr().out)["model"]["backbone"] == "mobilenetv3_large_100"


def test_prepare_builds_the_store_and_names_unreadable_files(dad, tmp_path, capsys):
    shutil.copytree(dad, "data")
    (tmp_path / "data/Tester2/drinking/top_IR/img_4.png").write_text("not a picture")
    assert activity("prepare", "--data.root", "data", "--out", "out", "--preset=demo") == 1
    messages = capsys.readouterr().err
    assert "Tester2/drinking/top_IR/img_4.png" in messages
    assert "GB more" in messages
    assert (tmp_path / "out/class_distribution.png").is_file()
    assert activity("fit", "--data.root", "data", *TINY, "--trainer.max_steps=1") == 0
    assert "GB more" not in capsys.readouterr().err


def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(dad, tmp_path, capsys):
    arguments = ["fit", "--data.root", dad, *BRIEF, "--trainer.max_epochs=4", "--model.dropout=0.2"]
    arguments += ["--model.averaged_share=0.3", "--data.augmentation.squeeze=0.5"]
    assert activity(*arguments, "--run", "whole") == 0
    with subprocess.Popen(command("experiments.activity", *arguments, "--run", "broken")) as process:
        while not (tmp_path / "broken/checkpoints/last.ckpt").exists() and process.poll() is None:
            time.sleep(0.02)
        process.kill()
    assert activity("fit", "--run", "broken", "--model.mask_ratio=0.1") == 1
    assert "started with another model.mask_ratio" in capsys.readouterr().err
    assert activity("fit", "--run", "broken", "--data.workers=1") == 0
    whole, broken = (
        torch.load(f"{name}/checkpoints/last.ckpt")["state_dict"] for name in ("whole", "broken")
    )
    torch.testing.assert_close(broken, whole, rtol=0, atol=0)
    torch.testing.assert_close(
        load_file("broken/model.safetensors"), load_file("whole/model.safetensors"), rtol=0, atol=0
    )


def test_two_processes_keep_one_queue(dad, tmp_path):
    two = ["--trainer.devices=2", "--trainer.callbacks=tests.queue_spy.QueueSpy", "--model.queue_size=70"]
    two += ["--model.averaged_share=0.3"]
    subprocess.run(command("experiments.activity", "fit", "--data.root", dad, *BRIEF, *two), check=True)
    first, second = (torch.load(f"rank{rank}.pt") for rank in (0, 1))
    torch.testing.assert_close(first["queue"], second["queue"], rtol=0, atol=0)
    assert first["labels"] != second["labels"]
    assert first["queue"]["labels"][:16, 0].tolist() == first["labels"] + second["labels"]
    (only,) = tmp_path.glob("runs/activity-*")
    assert json.loads((only / "run.json").read_text())["finished"]


def test_two_processes_score_as_one(run, tmp_path):
    launcher = command(
        "torch.distributed.run",
        "--nproc_per_node=2",
        "--master_addr=127.0.0.1",
        "-m",
        "--",
        "experiments.activity",
    )
    subprocess.run(
        [*launcher, "test", f"--run={run}", "--out=two", "--trainer.devices=2", *QUIET], check=True
    )
    assert metrics(tmp_path / "two") == pytest.approx(metrics(run), abs=2e-3)
    assert len(pd.read_csv("two/predictions.csv")) == len(pd.read_csv(run / "predictions.csv"))

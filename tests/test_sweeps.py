import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import torch
import yaml
from safetensors.torch import load_file

from experiments.sweep.__main__ import SHIPPED, main
from experiments.sweep.results import write_results
from experiments.sweep.runner import planned
from experiments.sweep.sweep_file import SweepFile
from incabin.activity import paper
from incabin.io.documents import write_metrics
from tests.support import BRIEF, QUIET, activity, command, metrics
from tests.wandb_mock import mock_wandb

TWO_SOURCES = "--data.sources=[top_IR,front_IR]"


def sweep_like(name, **parameters):
    sweep = yaml.safe_load((SHIPPED / f"{name}.yaml").read_text())
    sweep["parameters"] |= {key.replace("__", "."): {"values": values} for key, values in parameters.items()}
    Path("sweep.yaml").write_text(yaml.safe_dump(sweep))
    return "sweep.yaml"


def test_a_sweep_shares_its_backbones_and_features_and_skips_finished_runs(dad, tmp_path):
    arguments = [
        sweep_like("ablation-mask-ratio", model__mask_ratio=[0.0, 0.8]),
        f"--data.root={dad}",
        TWO_SOURCES,
        *BRIEF,
    ]
    assert main(arguments) == 0
    results = pd.read_csv("runs/ablation-mask-ratio/results.csv")
    assert results["mask_ratio"].tolist() == [0, 0.8]
    assert results["auc_roc_lost_1"].nunique() == 2
    assert "Synthetic" in Path("runs/ablation-mask-ratio/index.html").read_text()

    models = {path: path.stat().st_mtime_ns for path in tmp_path.glob("runs/trials/*/model.safetensors")}
    assert len(models) == 2 + 2
    # Training, validation and the two test protocols, for each of the two sources.
    assert len(list(tmp_path.glob("runs/frame-store/features/*.npy"))) == 4 * 2
    assert main(arguments) == 0
    assert models == {path: path.stat().st_mtime_ns for path in models}

    fused = Path("runs/ablation-mask-ratio") / results["run"][0]
    first_backbone = Path(yaml.safe_load((fused / "config.yaml").read_text())["model"]["backbone_runs"][0])
    frozen = {
        name: tensor
        for name, tensor in load_file(first_backbone / "model.safetensors").items()
        if ".backbones." in name
    }
    torch.testing.assert_close(
        {name: load_file(fused / "model.safetensors")[name] for name in frozen}, frozen
    )
    assert activity("test", "--run", fused, "--out", "live", "--data.feature_draws=null", *QUIET) == 0
    assert metrics(tmp_path / "live")["auc_roc"] == pytest.approx(results["auc_roc"][0], abs=0.01)


def test_a_sweep_survives_a_failed_run(dad):
    parameters = {"data.normal_class": {"values": ["=no such class", "normal_driving"]}}
    sweep = {"method": "grid", "command": ["${interpreter}", "-m", "experiments.activity", "fit", "${args}"]}
    Path("own.yaml").write_text(yaml.safe_dump(sweep | {"parameters": parameters}))
    assert main(["own.yaml", f"--data.root={dad}", *BRIEF]) == 1
    results = pd.read_csv("runs/own/results.csv")
    assert results["status"].tolist() == ["failed", "finished"]
    assert results["normal_class"][0] == "'=no such class"
    assert results["val/score"].notna().tolist() == [False, True]


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"model__mask_ration": [0.5]}, "mask_ration"),
        ({"model__mask_ratio": [0.5, 1.5]}, "1.5"),
        ({"data__sources": [["rear"]]}, "no source called rear"),
        ({"trainer__max_epochs": [1]}, "sets trainer.max_epochs itself"),
    ],
)
def test_keys_and_values_are_checked_before_any_training(dad, tmp_path, capsys, parameters, cause):
    assert main([sweep_like("ablation-mask-ratio", **parameters), f"--data.root={dad}", *BRIEF]) == 1
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "runs").exists()


def test_a_random_sweep_draws_the_same_runs_each_time():
    rate = {"distribution": "log_uniform_values", "min": 1e-4, "max": 1e-2}
    sweep = SweepFile(method="random", run_cap=5, parameters={"model.learning_rate": rate})
    runs = sweep.runs([1, 2])
    assert runs == sweep.runs([1, 2])
    assert len({tuple(run.values()) for run in runs}) == 10
    assert all(1e-4 <= run["model.learning_rate"] <= 1e-2 for run in runs)


@pytest.mark.parametrize(
    ("name", "count", "published"),
    [
        ("mask-ratio", 10, None),
        ("fusion", 30, "(97.8)"),
        ("sources", 9, "(84.3)"),
        ("steps", 10, "(90.9)"),
        ("sumoco", 8, "(90.8)"),
    ],
)
def test_each_shipped_sweep_parses_and_quotes_the_paper_only_for_dad(dad, tmp_path, name, count, published):
    sweep = SweepFile.read(SHIPPED / f"ablation-{name}.yaml")
    runs = planned(sweep, None, [f"--data.root={dad}"], tmp_path)
    assert len({run.folder.path for run in runs}) == count
    assert not any(run.on_dad for run in runs)
    for run in runs:
        run.folder.record(finished=True)
        write_metrics(
            run.folder.path,
            dict.fromkeys([*paper.METRICS, "auc_roc_lost_0", "map_macro_lost_0"], 0.123),
            synthetic=True,
        )
    write_results(tmp_path, sweep, runs)
    page = (tmp_path / "index.html").read_text()
    assert "12.3" in page
    assert "Ma et al." not in page
    if published:
        assert published not in page
        write_results(tmp_path, sweep, [replace(run, on_dad=True) for run in runs])
        assert published in (tmp_path / "index.html").read_text()


def test_the_real_wandb_agent_completes_a_sweep(dad, tmp_path):
    brief = {
        "trainer__max_epochs": [1],
        "data__least_epoch_clips": [0],
        "trainer__log_every_n_steps": [1],
        "model__weights": [None],
        "model__backbone": ["test_resnet"],
        "trainer__limit_train_batches": [4],
    }
    file = sweep_like(
        "ablation-mask-ratio", model__mask_ratio=[0.0, 0.5], data__sources=[["top_IR", "front_IR"]], **brief
    )
    with mock_wandb() as server:
        environment = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(tmp_path),
            "WANDB_BASE_URL": server.url,
            "WANDB_API_KEY": "0" * 40,
            "WANDB_ERROR_REPORTING": "false",
            "INCABIN_DATA": str(dad),
            "INCABIN_PRESET": "demo",
        }
        for arguments in (["sweep", "--entity=lab", "--project=cabin", file], ["agent", "lab/cabin/sweep1"]):
            subprocess.run(command("wandb", *arguments), env=environment, check=True, timeout=300)
    assert len(server.history) == 2
    assert all(
        {"train/contrastive", "val/score", "auc_roc_lost_1"} <= logged.keys()
        for logged in server.history.values()
    )
    assert all("temperature" in config for config in server.configs.values())
    assert any("confusion" in name for name in server.files)
    assert not any("samples" in name for name in server.files)

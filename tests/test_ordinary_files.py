"""Spaces, accents, upper-case extensions and litter change nothing."""

import json
import shutil
import unicodedata
from pathlib import Path

import pandas as pd

from tests.support import QUIET, activity, activity_spec, posture, untrained_activity_run

NAME = "Zoë's drive 1"
ON_A_MAC = unicodedata.normalize("NFD", NAME)


def littered(folder):
    for file in [path for path in folder.rglob("*") if path.suffix in (".png", ".jpg", ".db3")]:
        file.with_name(f"._{file.name}").write_bytes(b"\0\5\xff")
        file.with_name(".DS_Store").write_bytes(b"\0")
        file.rename(file.with_suffix(file.suffix.upper()))
    return folder


def test_activity_data(dad):
    run = untrained_activity_run("my model é", activity_spec())
    shutil.copytree(dad / "val01/rec1", "clean/anna/drive")
    littered(shutil.copytree(dad / "val01/rec1", Path("my data", "=Zoë", NAME)))
    for root in ("clean", "my data"):
        assert activity("predict", "--run", run, "--data.root", root, "--out", f"{root} out", *QUIET) == 0
    clean, messy = (pd.read_csv(f"{root} out/predictions.csv") for root in ("clean", "my data"))
    assert messy.iloc[0, :2].tolist() == ["'=Zoë", NAME]
    pd.testing.assert_frame_equal(messy.iloc[:, 2:], clean.iloc[:, 2:])


def test_posture_data_and_a_name_that_starts_like_another(study):
    labels = json.loads((study / "train.json").read_text())
    for image in labels["images"]:
        path = Path(image["file_name"].replace("p01", NAME).replace("p02", f"{NAME}_night"))
        image["file_name"] = str(path.with_suffix(path.suffix.upper()))
    for person, name in (("p01", ON_A_MAC), ("p02", f"{NAME}_night")):
        shutil.copytree(study / person, Path("my study", name))
    shutil.copy(study / "realsense/p01.db3", f"my study/{ON_A_MAC}.db3")
    littered(Path("my study"))
    Path("my study/labels.json").write_text(json.dumps(labels))
    entry = {"path": f"{NAME}.DB3", "rotation": 90, "participant": "=<b>Zoë</b>"}
    Path("my study/study.yaml").write_text(json.dumps({"recordings": [entry]}))

    messy = [f"my study/{ON_A_MAC}.DB3", "--annotations=my study/labels.json", "--study=my study/study.yaml"]
    clean = [
        study / "realsense/p01.db3",
        "--annotations",
        study / "train.json",
        "--study",
        study / "study.yaml",
    ]
    assert posture("analyze", *messy, "--out=my results") == posture("analyze", *clean, "--out=out") == 0
    tables = (pd.read_csv(next(Path(out).glob("*/frames.csv"))) for out in ("my results", "out"))
    pd.testing.assert_frame_equal(*(table.filter(like="shoulder_x_mm") for table in tables))
    assert "'=<b>Zoë</b>" in Path("my results/coverage.csv").read_text("utf-8-sig")
    assert "<b>Zoë" not in Path("my results/index.html").read_text("utf-8")

"""Writes a small sample of all that users store: python -m tests.formats.store_sample NEW.zip

Add one when a format's version changes, and never change an old one.
"""

import contextlib
import os
import shutil
import sys
import tempfile
from pathlib import Path

from incabin.io.documents import read_json, write_json
from incabin.synthetic.dad import SimulatedDad
from incabin.synthetic.study import SimulatedStudy
from tests.support import QUIET, activity, posture

BRIEFLY = ["--preset=demo", "--model.weights=null", "--trainer.max_steps=20", *QUIET]


def write_sample():
    SimulatedDad(0, 2, 1, 1, 1, seconds=0.5, test_seconds=0.25, frame_rate=8, size=(16, 16)).write(
        Path("dad")
    )
    small = [
        "--model.backbone=test_efficientnet",
        "--model.width=16",
        "--model.grid=1",
        "--data.size=[16,16]",
    ]
    data = ["--data.root=dad", "--data.store=store", "--data.sources=[top_IR,front_IR]"]
    assert activity("fit", *BRIEFLY, *small, *data, "--run=activity") == 0
    shutil.rmtree("store")
    assert activity("test", "--run=activity", *QUIET) == 0

    SimulatedStudy(0, 2, 1, training_frames=2, test_frames=3, size=(212, 120)).write(Path("study"))
    small = ["--model.encoder=test_efficientnet", "--model.decoder_width=8", "--model.input_pixels=4000"]
    assert posture("fit", *BRIEFLY, *small, "--data.annotations=study/train.json", "--run=posture") == 0
    # So little training is sure of no keypoint.
    write_json(spec := Path("posture/model.json"), read_json(spec) | {"keypoint_threshold": 0})
    assert posture("predict", "--run=posture", "--data.test_annotations=study/test.json", *QUIET) == 0
    recording = ["study/p03", "--study=study/study.yaml"]
    assert posture("analyze", *recording, "--annotations=study/test.json", "--out=results") == 0
    assert posture("select", *recording, "--clusters=2", "--out=frames") == 0


def trim():
    """Of what is large and is made anew, or names the folder that this ran in."""
    for pattern in (
        "dad/Tester*",
        "dad/*/*/*_depth",
        "study/p0[12]",
        "*/checkpoints",
        "*/logs",
        "*/figures",
        "*/.compiled",
    ):
        for folder in Path().glob(pattern):
            shutil.rmtree(folder)
    for file in [*Path().rglob("*.html"), *Path().rglob(".*lock")]:
        file.unlink()
    for file in [*Path().rglob("*.yaml"), *Path().rglob("*.json"), *Path().rglob("*.csv")]:
        file.write_bytes(file.read_bytes().replace(bytes(Path.cwd()), b"/sample"))


if __name__ == "__main__":
    os.environ["INCABIN_PLAIN"] = "1"  # Answers in bfloat16 could not be repeated on other machines.
    archive = Path(sys.argv[1]).resolve().with_suffix("")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_sample()
        trim()
        shutil.make_archive(str(archive), "zip")

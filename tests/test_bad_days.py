"""Each long command is killed, finds its disk full, and is started twice at once, all on one output."""

import os
import random
import shutil
import signal
from pathlib import Path

import pytest

from incabin.io.files import checksum
from tests.faults import Command
from tests.support import BRIEF, QUIET, activity_spec, untrained_activity_run, untrained_posture_run

ROUNDS = int(os.environ.get("INCABIN_FAULT_ROUNDS", 1))
SMALL_POSTURE = [
    "--preset=demo",
    "--model.encoder=test_resnet",
    "--model.weights=null",
    "--model.input_pixels=4000",
]
TWO_STEPS = ["--trainer.max_epochs=2", "--trainer.limit_train_batches=1", "--trainer.limit_val_batches=1"]
FEW_DRIVERS = ["--training_drivers=1", "--test_drivers=0", "--seconds=0.1", "--size=[16,16]"]
STORE = "--data.store=out/store"

COMMANDS = {
    "synthesize": (["activity", "synthesize", "--out=out", *FEW_DRIVERS], "*.png"),
    "prepare": (["activity", "prepare", "--data.root=dad", "--preset=demo", STORE, "--out=out"], "*.npy"),
    "fit": (["activity", "fit", "--data.root=dad", *BRIEF, *TWO_STEPS, "--run=out"], "model.*"),
    "predict": (
        ["activity", "predict", "--run=run", "--data.root=dad", STORE, "--out=out", *QUIET],
        "predictions.csv",
    ),
    "monitor": (
        ["activity", "monitor", "dad/val01/rec1", "--model=run", "--video", "--out=out"],
        "[aeps]*[st].csv",
    ),
    "select": (["posture", "select", "study/p01", "study/p02", "--clusters=3", "--out=out"], "*.jpg"),
    "posture fit": (
        [
            "posture",
            "fit",
            "--data.annotations=study/train.json",
            *SMALL_POSTURE,
            *TWO_STEPS,
            *QUIET,
            "--run=out",
        ],
        "model.*",
    ),
    "analyze": (
        ["posture", "analyze", "study/p01", "study/p02", "--model=fast", "--video", "--out=out"],
        "*.csv",
    ),
}


def results(pattern):
    visible = (file for file in Path("out").rglob(pattern) if not any(part[0] == "." for part in file.parts))
    return {file: checksum(file) for file in visible if ".partial" not in file.name}


@pytest.fixture(scope="module")
def few_drivers(dad, tmp_path_factory):
    folder = tmp_path_factory.mktemp("few") / "dad"
    unwanted = shutil.ignore_patterns(
        "Tester[3-5]", "val02", "rec2", "[mrt][eao]*_*_*", "*_depth", "LABEL.csv"
    )
    return shutil.copytree(dad, folder, ignore=unwanted)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_survives_a_bad_day(name, few_drivers, study):
    (arguments, pattern), rng = COMMANDS[name], random.Random(name)
    Path("dad").symlink_to(few_drivers)
    Path("study").symlink_to(study)
    untrained_activity_run("run", activity_spec(("front_IR", "top_IR")))
    untrained_posture_run("fast")
    unbroken = Command(arguments)
    assert unbroken.finish() == 0, unbroken.messages
    whole = results(pattern)
    largest = max(file.stat().st_size for file in Path("out").rglob("*") if file.is_file())
    assert whole

    for _ in range(ROUNDS):
        shutil.rmtree("out")
        full = Command(arguments, largest_file=rng.randrange(largest // 8, largest // 2))
        assert full.finish() == 1, full.messages
        assert "Make room" in full.messages
        assert "Traceback" not in full.messages
        # A run's model improves as it trains; any other result is whole or absent.
        assert "fit" in name or results(pattern).items() <= whole.items()
        assert Command(arguments).finish() == 0
        assert results(pattern) == whole

        shutil.rmtree("out")
        killed = Command(arguments, killed_at_write=rng.randrange(unbroken.writes - 1))
        assert killed.finish() == -signal.SIGKILL
        assert "fit" in name or results(pattern).items() <= whole.items()
        twins = [Command(arguments), Command(arguments)]
        for twin in twins:
            refusals = ("Another command is writing", "holds a finished run", "is not empty")
            assert twin.finish() == 0 or any(refusal in twin.messages for refusal in refusals), twin.messages
        assert results(pattern) == whole

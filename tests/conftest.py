import os
from pathlib import Path

import pytest

from incabin.synthetic.dad import SimulatedDad
from incabin.synthetic.study import SimulatedStudy


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def real():
    if not os.environ.get("INCABIN_REAL_DATA"):
        pytest.skip("INCABIN_REAL_DATA does not name a folder of real files; see docs/development.md")
    return Path(os.environ["INCABIN_REAL_DATA"])


@pytest.fixture(scope="session")
def dad(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dad") / "DAD"
    SimulatedDad(
        seed=11,
        training_drivers=5,
        test_drivers=2,
        normal_recordings=2,
        seconds=1.5,
        test_seconds=1.5,
        frame_rate=12,
        size=(48, 64),
    ).write(folder)
    return folder


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study") / "study"
    SimulatedStudy(
        seed=12,
        training_people=4,
        test_people=2,
        training_frames=10,
        test_frames=30,
        size=(424, 240),
        db3=True,
    ).write(folder)
    return folder

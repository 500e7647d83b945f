import os
from pathlib import Path

import pytest

import tests.offline.sitecustomize  # noqa: F401 - it guards this process as it is imported.
from incabin.runtime import compiled
from incabin.synthetic.dad import SimulatedDad
from incabin.synthetic.study import SimulatedStudy

TESTS = Path(__file__).parent
_NO_PROXY = os.environ.get("no_proxy", "")


@pytest.fixture(scope="session", autouse=True)
def connections(tmp_path_factory):
    """The file in which `tests/offline` notes each attempt to reach another machine."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("INCABIN_TEST_CONNECTIONS", str(log := tmp_path_factory.mktemp("offline") / "log"))
        patch.setenv("PYTHONPATH", os.pathsep.join(map(str, (TESTS / "offline", TESTS.parent))))
        # Through a proxy on this machine, a download would pass for a local connection.
        patch.setenv("no_proxy", "*")
        yield log


@pytest.fixture(autouse=True)
def offline(request, connections, monkeypatch):
    """Every verb runs in some test, so this shows that none connects. `make verify` may fetch weights."""
    if request.node.get_closest_marker("verify"):
        monkeypatch.delenv("INCABIN_TEST_CONNECTIONS")
        monkeypatch.setenv("no_proxy", _NO_PROXY)
    yield
    attempts = connections.read_text() if connections.exists() else ""
    connections.unlink(missing_ok=True)
    assert not attempts


@pytest.fixture(autouse=True)
def on_the_fast_path(monkeypatch):
    """A network that falls back to PyTorch gives the same answers, so no other check would notice."""
    monkeypatch.setattr(compiled.log, "warning", lambda message, *values: pytest.fail(message % values))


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

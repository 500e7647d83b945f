"""`conftest.py` holds every test to having opened no connection. These show that it would notice."""

import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import command, untrained_posture_run


def test_a_connection_from_a_command_is_stopped_and_noted(connections, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as server:
        monkeypatch.setenv("INCABIN_TEST_NO_LOOPBACK", "1")
        script = f"import socket; socket.create_connection({server.getsockname()})"
        assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 1
    assert connections.read_text().startswith("127.0.0.1")
    connections.unlink()


@pytest.mark.skipif(sys.platform != "linux", reason="strace is Linux's")
def test_compiled_libraries_open_no_connection_either(study, monkeypatch):
    """OpenVINO, FFmpeg and the RealSense SDK would not pass through Python's sockets."""
    if not shutil.which("strace") or subprocess.run(["strace", "-o", "trace", "true"]).returncode:
        pytest.skip("strace is not installed, or may not trace")
    monkeypatch.delenv("CI", raising=False)  # Telemetry keeps quiet where this is set.
    monkeypatch.setenv("HOME", str(Path("home").resolve()))
    Path("home").mkdir()
    analyze = [
        "analyze",
        study / "realsense/p01.db3",
        "--model",
        untrained_posture_run("run"),
        "--video",
        "--out=out",
    ]
    traced = ["strace", "--seccomp-bpf", "-f", "-o", "trace", "-e", "trace=connect"]
    subprocess.run([*traced, *command("experiments.posture", *analyze)], check=True)
    assert "exited with 0" in Path("trace").read_text()
    assert not [
        line for line in Path("trace").read_text().splitlines() if "connect(" in line and "AF_INET" in line
    ]
    assert not Path("home/intel").exists()

import http.server
import threading
import time
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import torch

from incabin.activity.frame_backbone import FrameBackbone
from incabin.activity.monitor import Monitor
from incabin.io.errors import UserError
from incabin.io.images import encode_image, write_image
from incabin.io.video import Video
from incabin.runtime.compiled import CompiledMethod
from tests.support import QUIET, activity, activity_spec, untrained_activity_run, write_video

SOURCES = ("front_IR", "front_depth", "top_IR")


def noise(*seed):
    return np.random.default_rng(seed).integers(0, 255, (8, 8), np.uint8).repeat(4, 0).repeat(4, 1)


@pytest.mark.parametrize(
    "spec",
    [
        activity_spec(),
        activity_spec(shared_backbone=False, fusion="decision"),
        replace(
            paper := activity_spec(SOURCES[:2], 2, 16, backbone="r3d_18", shared_backbone=False),
            inputs=replace(paper.inputs, clip=replace(paper.inputs.clip, frame_step=2)),
        ),
    ],
)
def test_the_monitors_scores_equal_those_of_predict(spec):
    for position, source in enumerate(spec.inputs.sources):
        for frame in set(range(5, 60)) - (set(range(24, 42)) if position else {13, 30}):
            write_image(Path(f"data/anna/drive/{source.name}/img_{frame}.png"), noise(position, frame))
    assert (
        activity(
            "predict",
            "--run",
            untrained_activity_run("run", spec),
            "--data.root=data",
            "--data.decide_every=4",
            *QUIET,
        )
        == 0
    )
    assert (
        activity("monitor", "data/anna/drive", "--model=run", "--out=out", "--decide_every=4", "--video") == 0
    )
    ours, theirs = pd.read_csv("out/predictions.csv"), pd.read_csv("run/predictions.csv")
    assert ours["p_drinking"].std() > 1e-3
    tolerance = 0.02 if torch.cpu._is_avx512_bf16_supported() else 1e-4
    pd.testing.assert_frame_equal(ours, theirs, atol=tolerance, rtol=0)
    assert activity("monitor", "data/anna/drive", "--model=run", "--out=unfilmed", "--decide_every=4") == 0
    pd.testing.assert_frame_equal(pd.read_csv("unfilmed/predictions.csv"), ours)
    assert "front_depth missing" in pd.read_csv("out/alerts.csv")["alert"].tolist()
    assert Video(Path("out/annotated.mp4")).frame_count == len(ours)
    assert "Monitored drive: drive" in Path("out/index.html").read_text()
    assert activity("monitor", "data/anna/drive", "--model=run", "--out=out") == 1


@pytest.mark.parametrize("method", ["embed", "steps"])
def test_each_frame_and_each_step_is_embedded_once(monkeypatch, method):
    embedded, embed = [], getattr(FrameBackbone, method)
    monkeypatch.setattr(
        FrameBackbone, method, lambda self, *given: embedded.append(len(given[-1])) or embed(self, *given)
    )
    monitor = Monitor(untrained_activity_run("run", activity_spec()), decide_every=2)
    for frame in range(40):
        monitor.step({name: noise(frame) for name in SOURCES})
    assert embedded[-10:] == [len(SOURCES)] * 10


def test_a_source_that_fails_is_left_out_and_with_none_there_is_no_signal():
    run = untrained_activity_run("run", activity_spec())
    failing, lacking = (
        Monitor(run, frame_rate=10, decide_every=1),
        Monitor(run, frame_rate=10, decide_every=1),
    )
    for frame in range(20):
        reading = failing.step({"front_IR": noise(frame), "front_depth": noise(0), "top_IR": 0 * noise(0)})
        alone = lacking.step({"front_IR": noise(frame)})
    assert reading.degraded == {"front_depth": "frozen", "top_IR": "black"}
    assert reading.probabilities == pytest.approx(alone.probabilities, abs=1e-5)
    for _ in range(8):
        reading = failing.step({"front_depth": noise(0), "top_IR": 0 * noise(0)})
    assert (reading.state, reading.degraded["front_IR"]) == ("no_signal", "missing")
    assert np.isnan(reading.probabilities).all()
    for frame in range(8):
        reading = failing.step({name: noise(frame + 1) for name in SOURCES})
    assert (reading.degraded, reading.state == "no_signal") == ({}, False)
    with pytest.raises(UserError, match="no source called rear"):
        failing.step({"rear": noise(0)})


def test_pushed_frames_of_other_rates_are_matched_by_time():
    run = untrained_activity_run("run", activity_spec(SOURCES[:2]))
    pushed, stepped, readings = Monitor(run, frame_rate=30), Monitor(run, frame_rate=30), []
    for frame in range(33):
        readings += pushed.push("front_IR", noise(0, frame), 1000 + frame / 30)
        if frame % 3 == 0:
            readings += pushed.push("front_depth", noise(1, frame // 3), 1000.004 + frame / 30)
        expected = stepped.step({"front_IR": noise(0, frame), "front_depth": noise(1, frame // 3)})
    readings += pushed.advance(1003)
    assert readings[32].probabilities == pytest.approx(expected.probabilities)
    assert (readings[32].degraded, readings[-1].state) == ({}, "no_signal")


def test_a_long_gap_in_all_sources_is_no_signal():
    for frame in [*range(30), *range(450, 480)]:
        write_image(Path(f"drive/top_IR/img_{frame}.png"), noise(frame))
    assert (
        activity("monitor", "drive", "--model", untrained_activity_run("run", activity_spec()), "--out=out")
        == 0
    )
    (blind,) = pd.read_csv("out/alerts.csv").query("alert == 'no_signal'").itertuples()
    assert (blind.start_s, blind.end_s) == pytest.approx((30 / 45, 10), abs=0.2)
    events = pd.read_csv("out/events.csv")
    assert not ((events["start_s"] < 5) & (events["end_s"] > 5)).any()


def test_videos_of_two_rates_last_as_long_as_they_are():
    write_video(Path("drive/front_IR.mp4"), range(60), rate=30)
    write_video(Path("drive/top_IR.mp4"), range(20), rate=10)
    assert (
        activity("monitor", "drive", "--model", untrained_activity_run("run", activity_spec()), "--out=out")
        == 0
    )
    assert len(pd.read_csv("out/predictions.csv")) == pytest.approx(2 * 45, abs=2)
    assert {"front_IR black", "no_signal"} <= set(
        pd.read_csv("out/alerts.csv")["alert"]
    )  # They are plain grey.


@pytest.fixture
def stream():
    """Motion JPEG over HTTP on this machine, at about 45 frames a second."""

    class Server(http.server.ThreadingHTTPServer):
        def handle_error(self, *_):
            """The monitor hangs up when its time is over."""

    class Camera(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            for frame in range(250):
                picture = encode_image(noise(frame).repeat(4, 0).repeat(4, 1), ".jpg")
                self.wfile.write(
                    b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n"
                    % (len(picture), picture)
                )
                time.sleep(1 / 45)

        def log_message(self, *_):
            pass

    with Server(("127.0.0.1", 0), Camera) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/camera.mjpg"
        server.shutdown()


def test_a_live_stream_is_watched_and_dropped_frames_are_told(stream, monkeypatch, capsys):
    decide = Monitor._decide
    monkeypatch.setattr(Monitor, "_decide", lambda *arguments: time.sleep(0.4) or decide(*arguments))
    assert (
        activity(
            "monitor",
            f"top_IR={stream}",
            "--seconds=4",
            "--model",
            untrained_activity_run("run", activity_spec()),
            "--out=out",
        )
        == 0
    )
    printed = capsys.readouterr()
    assert "(front_IR missing)" in printed.out
    assert "frames were dropped" in printed.err
    table = pd.read_csv("out/predictions.csv")
    assert table["frame"].diff().max() > 1
    assert table["p_drinking"].notna().mean() > 0.5
    assert "frames were dropped" in Path("out/index.html").read_text()


def test_no_frame_waits_for_the_network_to_be_compiled(monkeypatch):
    monitor = Monitor(untrained_activity_run("run", activity_spec()), decide_every=2)
    monkeypatch.setattr(CompiledMethod, "_compiled", compiled := Mock())
    for frame in range(6):
        monitor.step({name: noise(frame) for name in SOURCES})
    assert Path("run/.compiled").is_dir()
    compiled.assert_not_called()

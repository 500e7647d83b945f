import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from playwright.sync_api import sync_playwright

from incabin.io.errors import UserError
from incabin.io.images import read_rgb
from incabin.posture import summaries
from incabin.posture.acceleration import acceleration_at
from incabin.posture.columns import MEASUREMENTS
from incabin.posture.episodes import find_episodes
from incabin.posture.study import Thresholds
from incabin.posture.timing import durations_s
from incabin.reports.timeline import Curve
from tests.support import posture

NAME = '=1+1<img src=x onerror="document.title=1">'


def write_study(study, path, **changes):
    settings = yaml.safe_load((study / "study.yaml").read_text())
    entries = [
        entry | {"path": str(study / entry["path"])}
        for entry in settings["recordings"]
        if entry["path"] in ("p05", "p06")
    ]
    entries[0] |= {"participant": NAME, "covariates": {"stature_m": 1.71}}
    entries[1] |= changes.pop("second", {})
    path.write_text(yaml.safe_dump({"recordings": entries, **changes}))


@pytest.fixture(scope="module")
def out(study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    write_study(study, folder / "study.yaml")
    seen = ["--annotations", study / "test.json", "--study", folder / "study.yaml"]
    assert posture("analyze", study / "p05", study / "p06", *seen, "--out", folder / "out", "--ply=4") == 0
    return folder / "out"


def test_the_page_works_offline_in_chromium_and_its_timeline_zooms(out):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page, faults = browser.new_page(offline=True), []
        page.on(
            "request",
            lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url),
        )
        page.on("console", faults.append)
        page.on("pageerror", faults.append)
        page.goto((out / "index.html").as_uri())
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 100)")
        lane = page.locator(".timeline svg").first
        assert lane.get_attribute("viewBox") == "0 0 10 100"
        page.get_by_role("button", name="Zoom in").first.click()
        assert lane.get_attribute("viewBox") == "2.5 0 5 100"
        box = lane.bounding_box()
        lane.drag_to(
            lane,
            source_position={"x": 0.5 * box["width"], "y": 5},
            target_position={"x": box["width"] - 1, "y": 5},
        )
        assert [*map(float, lane.get_attribute("viewBox").split())] == pytest.approx(
            [5, 0, 2.5, 100], abs=0.05
        )
        page.get_by_role("link", name=NAME).click()
        assert page.title() == f"Posture and belt fit: {NAME}"
        assert page.locator(".timeline").count() == 1
        assert not faults


def test_each_figures_numbers_are_in_a_table(out):
    coverage = pd.read_csv(out / "coverage.csv")
    assert coverage["participant"][0] == f"'{NAME}"
    assert coverage["covariate_stature_m"][0] == 1.71
    assert (coverage["ok"] + coverage.filter(regex="^no_").sum(axis=1) == coverage["frames"]).all()
    frames, percentiles = pd.read_csv(out / "p06/frames.csv"), pd.read_csv(out / "percentiles.csv")
    theirs = percentiles[percentiles["participant"] == "p06"].set_index("measurement")
    assert theirs.index.tolist() == list(MEASUREMENTS)
    assert theirs["p50"]["head_up_mm"] == pytest.approx(frames["head_up_mm"].median())
    shares = pd.read_csv(out / "histograms.csv").groupby(["participant", "measurement"], dropna=False)[
        "share_of_time"
    ]
    assert shares.sum().to_numpy() == pytest.approx(1, abs=1e-4)
    extreme = (
        pd.read_csv(out / "gallery.csv")
        .set_index(["participant", "picture"])
        .loc["p06", "Head furthest forward"]
    )
    assert frames["head_forward_mm"][extreme["frame"]] == pytest.approx(extreme["value"], abs=0.06)
    assert extreme["value"] >= frames["head_forward_mm"].quantile(0.8)


def test_postures_are_in_sae_axes(out):
    points = (
        pd.read_csv(out / "postures.csv")
        .dropna(subset="participant")
        .set_index(["recording", "posture", "keypoint"])
    )
    for recording, inboard_is_right in (("p05", -1), ("p06", 1)):
        posed = points.sort_index().loc[recording, "inboard"]
        row = pd.read_csv(out / recording / "frames.csv").iloc[posed["frame"].iloc[0]]
        expected = row["torso_forward_mm"], inboard_is_right * row["torso_inboard_mm"], -row["torso_up_mm"]
        assert posed.loc["upper_sternum", ["x_mm", "y_mm", "z_mm"]].tolist() == pytest.approx(
            expected, abs=0.3
        )
        assert posed["y_mm"]["right_shoulder"] > posed["y_mm"]["left_shoulder"]


def test_pictures_and_point_clouds_hide_the_face(out, study):
    frames = pd.read_csv(out / "p05/frames.csv")
    for picture in out.glob("p05/gallery/*.jpg"):
        above_eyes = round(frames.loc[int(picture.stem), ["left_eye_v", "right_eye_v"]].min()) - 8
        shown, real = read_rgb(picture), read_rgb(study / "p05/color" / picture.name)
        detail = [
            np.abs(np.diff(image[:above_eyes].astype(int), 2, axis=1)).mean() for image in (shown, real)
        ]
        assert detail[0] < detail[1] / 5
    header, body = (out / "p05/frame_000004.ply").read_bytes().split(b"end_header\n")
    cloud = np.frombuffer(body, [("place", "<f4", 3), ("colour", "u1", 3)])["place"]
    assert f"element vertex {len(cloud)}".encode() in header
    points = {
        name: frames.loc[4, [f"{name}_{axis}_mm" for axis in "xyz"]] for name in ("nose", "right_shoulder")
    }
    near = {
        name: (np.linalg.norm(cloud - point.to_numpy(float), axis=1) < 40).sum()
        for name, point in points.items()
    }
    assert near["nose"] < 25 < 100 < near["right_shoulder"]


def test_report_takes_new_thresholds_and_acceleration_but_no_new_calibration(out, study, tmp_path, capsys):
    shutil.copytree(out, "out")
    Path("can.csv").write_text(
        "time_s,ax,ay\n" + "".join(f"{100 + t / 10},{-4 * (t < 15)},0\n" for t in range(110))
    )
    second = {"acceleration": "can.csv", "acceleration_offset_s": 100}
    write_study(study, tmp_path / "study.yaml", thresholds={"torso_forward_mm": 1}, second=second)
    assert posture("report", "out", "--study=study.yaml") == 0
    episodes = pd.read_csv("out/p06/episodes.csv")
    assert episodes.query("episode == 'out_of_position'")["duration_s"].sum() == pytest.approx(9, abs=0.01)
    assert (episodes["cause"] == np.where(episodes["start_s"] < 2.5, "manoeuvre", "voluntary")).all()
    assert pd.read_csv("out/p06/frame_acceleration.csv")["forward_m_s2"][[1, 20]].tolist() == [-4, 0]
    write_study(study, tmp_path / "study.yaml", second={"seat_side": "right"})
    assert posture("report", "out", "--study=study.yaml") == 1
    assert "Run `analyze` again" in capsys.readouterr().err


def drive_table(times_s, **columns):
    empty = dict.fromkeys([*MEASUREMENTS, "belt_state", "acceleration_m_s2"], np.nan)
    lengths = durations_s(np.array(times_s, float))
    return pd.DataFrame(
        empty
        | {"frame": range(len(times_s)), "time_s": times_s, "duration_s": lengths, "weight_s": lengths}
        | columns
    )


def test_an_episode_bridges_a_short_break_but_no_gap_and_ignores_a_blip():
    states = [{"n": "neck", "m": "mid_shoulder", "-": None}[mark] for mark in "mnmmmnn-nnnnmm"]
    table = drive_table([*np.arange(10) / 2, *np.arange(60, 64) / 2], belt_state=states)
    found = find_episodes(table, Thresholds())
    assert found[["episode", "start_s", "duration_s"]].to_numpy().tolist() == [
        ["neck", 2.5, 2.5],
        ["neck", 30, 1],
    ]


def test_percentiles_count_time_and_not_frames():
    table = drive_table([0, 1, 2, 3, 4, 7, 10, 13], torso_up_mm=[1.0, 1, 1, 1, 1, 9, 9, 9])
    table["weight_s"] = [1, 1, 1, 1, 1, 3, 3, 3]
    assert summaries.percentiles(table)["p50"].item() == 9
    assert durations_s(np.array([0, 1, 2, 4, 60.0])).tolist() == [1, 1, 2, 1.5, 1.5]


@pytest.mark.parametrize(
    "text",
    [
        "time,ax,ay\nms,g,g\n0,0,0\n1000,0.5,-0.1\n",
        "time_s,forward_m_s2,lateral_m_s2\n0,0,0\n1,4.903325,-0.980665\n",
        "\ufeffDrive 7\r\n\r\nTime (ms);Acc Y [g];Speed;Acc X [g]\r\n1000;-0,1;50;0,5\r\n;;;\r\n0;0;50;0\r\n",
        "T\tLongitudinal acceleration (m/s²)\tLateral acceleration (m/s^2)\n"
        "0\t0\t0\n0.2\t\t\n1\t4.903325\t-0.980665\n",
    ],
)
def test_acceleration_files_as_people_save_them(text):
    Path("can.csv").write_text(text, encoding="utf-8")
    joined = acceleration_at(np.array([0.5, 5]), Path("can.csv"), 0)
    assert joined.ravel() == pytest.approx([2.4517, -0.4903, np.nan, np.nan], abs=1e-3, nan_ok=True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("when,speed\n0,1\n", "lacks a header"),
        ("t,ax,ay\n0,0,0\n1,fast,0\n", "line 3"),
        ("t,ax,ay\n1700000000,0,0\n1700000001,0,0\n", "acceleration_offset_s"),
    ],
)
def test_a_mistake_in_an_acceleration_file_is_named(text, cause):
    Path("can.csv").write_text(text)
    with pytest.raises(UserError, match=cause):
        acceleration_at(np.array([0.5]), Path("can.csv"), 0)


def test_a_thinned_curve_keeps_its_peak_and_its_break():
    values = np.zeros(100_000)
    values[777], values[5000:6000] = 1, np.nan
    path = Curve.of("", np.arange(100_000.0), values, np.zeros(100_000, bool), most_points=200).path
    assert (path.count("M"), "L777.00 0.0" in path, path.count("L") <= 200) == (2, True, True)

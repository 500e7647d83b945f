"""The simulator must stay as hard as this: accuracy targets are scored on it."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest

from incabin.activity.labels import IntervalLabels
from incabin.activity.layout import DAD_SOURCES, Tree, numbered_frames
from incabin.io.errors import UserError
from incabin.io.provenance import is_synthetic
from incabin.synthetic.activities import NORMAL, SEEN, UNSEEN
from incabin.synthetic.belt import STATES
from incabin.synthetic.body import LEFT, RIGHT, Body, Person
from incabin.synthetic.cabin import Appearance
from incabin.synthetic.dad import SimulatedDad
from incabin.synthetic.motion import perform
from incabin.synthetic.passenger import Drive
from incabin.synthetic.scene import Scene
from incabin.synthetic.shapes import Material
from incabin.synthetic.study import SimulatedStudy
from tests.support import activity, posture


@pytest.fixture(scope="module")
def filmed():
    drive = Drive(np.random.default_rng(5), RIGHT, (848, 480))
    moments = [moment for moment in drive.moments(20, 3) if moment.body]
    return drive.camera, [(moment, moment.expose(drive.camera)) for moment in moments]


def test_depth_has_noise_holes_and_false_edges(filmed):
    exposures = [exposure for _, exposure in filmed[1]]
    exact = np.concatenate([exposure.depth for exposure in exposures])
    materials = np.concatenate([exposure.materials for exposure in exposures])
    sensed = np.concatenate(
        [exposure.sensed_depth(np.random.default_rng(i)) for i, exposure in enumerate(exposures)]
    )
    edges = np.stack([cv2.morphologyEx(frame, cv2.MORPH_GRADIENT, np.ones((5, 5))) > 0.03 for frame in exact])
    errors = sensed - exact

    assert errors[(sensed > 0) & ~edges & (np.abs(exact - 1) < 0.03)].std() >= 0.003
    assert (sensed == 0)[materials >= Material.TRUNK].mean() >= 0.10
    assert (sensed == 0)[materials == Material.BELT].mean() >= 0.3
    assert (np.abs(errors) > 0.03)[(sensed > 0) & edges].mean() > 0.2


def test_visible_landmarks_lie_on_the_rendered_surface(filmed):
    camera, frames = filmed
    gaps = []
    for moment, exposure in frames:
        point = moment.body.landmarks["upper_sternum"][0]
        u, v = np.rint(camera.pixels(point)).astype(int)
        if exposure.materials[0, v, u] in (Material.TRUNK, Material.BELT):
            gaps.append(exposure.depth[0, v, u] - camera.local(point)[2])
    assert len(gaps) > 8
    assert np.abs(gaps).max() < 0.002


def test_hands_cross_the_belt(filmed):
    camera, frames = filmed
    covered = []
    for moment, exposure in frames:
        if moment.belt.over_torso:
            u, v = np.rint(camera.pixels(moment.belt.centre_line(0.2))).astype(int).T
            covered.append((exposure.materials[0, v, u.clip(0, camera.width - 1)] == Material.SKIN).any())
    assert 0.2 < np.mean(covered) < 1


def test_people_and_clothes_vary():
    rng = np.random.default_rng(0)
    statures = [Person.draw(rng).stature_m for _ in range(300)]
    assert 1.55 <= min(statures) < 1.57
    assert 1.98 < max(statures) <= 2.0
    colours = np.array([Appearance.draw(rng).colours for _ in range(300)])
    ratios = colours[:, Material.TRUNK] / colours[:, Material.BELT]
    assert (np.abs(ratios - 1) < 0.26).all(axis=1).mean() > 0.3


def test_a_study_covers_every_state_both_sides_and_leaning(study):
    truth = pd.concat(pd.read_csv(file) for file in study.glob("p*/truth.csv"))
    assert set(truth["belt_state"].dropna()) == set(STATES)
    assert (truth["status"] == "no_occupant").any()
    assert np.ptp(truth["torso_forward_mm"].dropna()) > 150
    assert "seat_side: left" in (study / "study.yaml").read_text()
    assert "seat_side: right" in (study / "study.yaml").read_text()
    assert is_synthetic(study / "p01")


def test_a_seed_decides_everything(tmp_path):
    def pixels(name, seed):
        SimulatedStudy(seed, 1, 0, training_frames=2, size=(96, 64)).write(tmp_path / name)
        return [file.read_bytes() for file in sorted((tmp_path / name).glob("p01/*/*"))]

    assert pixels("a", 1) == pixels("b", 1) != pixels("c", 2)
    with pytest.raises(UserError, match="not empty"):
        pixels("a", 3)


def test_drivers_are_laid_out_as_dad_is(dad):
    tree = Tree(dad)
    assert {recording.subject for recording in tree.recordings("test")} == {"val01", "val02"}
    assert all(set(recording.sources) == set(DAD_SOURCES) for recording in tree.recordings("train"))
    fine, coarse = (IntervalLabels(dad / name, NORMAL).recordings for name in ("labels.csv", "LABEL.csv"))
    assert {interval.activity for intervals in fine.values() for interval in intervals} == {*SEEN, *UNSEEN}
    for key, intervals in fine.items():
        assert [i for i in intervals if i.activity == NORMAL] == [
            i for i in coarse[key] if i.activity == NORMAL
        ]
        assert intervals[-1].end == max(numbered_frames(dad.joinpath(*key, "top_IR")))
    assert json.loads((dad / "synthetic.json").read_text())["seed"] == 11


@pytest.mark.parametrize(
    ("activity", "shows_in", "hides_in"),
    [("messaging_right", "top", "front"), ("talking_with_passenger", "front", "top")],
)
def test_some_activities_show_in_one_view(activity, shows_in, hides_in):
    scene = Scene.draw(np.random.default_rng(1), LEFT, driver=True)
    cameras = SimulatedDad(size=(86, 112)).cameras(np.random.default_rng(2))
    bodies = [
        Body(scene.person, perform(scene.person, SEEN[name], np.arange(8) / 4, np.random.default_rng(3)))
        for name in (NORMAL, activity)
    ]

    def changed(view):
        normal, other = (scene.expose(cameras[view], body, None).depth for body in bodies)
        return (np.abs(normal - other) > 0.03).mean()

    assert changed(shows_in) > 0.005
    assert changed(hides_in) < 0.2 * changed(shows_in)


def test_talking_differs_from_driving_only_by_motion():
    talking = SEEN["talking_with_passenger"]
    assert replace(talking, head_hz=SEEN[NORMAL].head_hz) == SEEN[NORMAL]
    person, rng = Person.draw(np.random.default_rng(0)), np.random.default_rng(0)
    slow, quick = (
        np.array([perform(person, gesture, np.array([0, 0.1]), rng).head[:, 2] for _ in range(400)])
        for gesture in (SEEN[NORMAL], talking)
    )
    assert quick.std() == pytest.approx(slow.std(), rel=0.15)
    assert np.abs(np.diff(quick)).mean() > 5 * np.abs(np.diff(slow)).mean()


@pytest.mark.parametrize(("verb", "option"), [(activity, "frame_rate"), (posture, "test_frames")])
def test_a_simulation_of_nothing_is_refused(verb, option, capsys):
    with pytest.raises(SystemExit):
        verb("synthesize", "--out=out", f"--{option}=0")
    assert f'"{option}"' in capsys.readouterr().err

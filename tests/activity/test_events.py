from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from incabin.activity.calibration import calibrate
from incabin.activity.event_scores import LabelledDrives
from incabin.activity.events import ACCUMULATED, LONG, Alerts, AlertTimings, EventDetector, calibrated
from incabin.activity.habit import Habit, Whereabouts
from incabin.activity.labels import Interval
from incabin.activity.protocols import Continuous
from incabin.activity.scoring import Answers
from incabin.activity.spec import Calibration, ClipShape
from incabin.activity.splits import Split

CLASSES = ("normal_driving", "drinking", "reading")
AS_FITTED = Calibration(threshold=0.82, unknown_distance=1.6, smoothing_s=(0.25, 0.25, 2))
BELIEFS = {
    "n": [1, 0, 0, 0],
    "d": [0, 1, 0, 0],
    "r": [0, 0, 1, 0],
    "u": [0, 0, 0, 1],
    "w": [0.55, 0.45, 0, 0],
    "-": [np.nan] * 4,
}


def detected(marks):
    """Ten decisions a second."""
    detector, events, states = EventDetector(CLASSES, Calibration(threshold=0.7)), [], []
    for step, mark in enumerate(marks):
        events.append(detector.step(step / 10, np.array(BELIEFS[mark], float)))
        states.append(detector.state)
    events.append(detector.finish(len(marks) / 10))
    return [
        (event.activity, round(event.start_s, 1), round(event.end_s, 1)) for event in events if event
    ], states


def test_a_blip_is_no_event_and_a_wavering_score_does_not_split_one():
    assert detected("n" * 5 + "dd" + "n" * 10 + "w" * 20)[0] == []
    assert detected("n" * 10 + "d" * 10 + "w" * 10 + "d" * 10 + "n" * 10)[0] == [("drinking", 1.3, 4.2)]


def test_one_activity_gives_way_to_the_next():
    events, _ = detected("n" * 10 + "d" * 20 + "r" * 20 + "u" * 20)
    assert [event[0] for event in events] == ["drinking", "reading", "unknown"]
    assert events[0][2] == events[1][1]


def test_no_signal_ends_an_event_and_is_never_normal_driving():
    events, states = detected("d" * 10 + "-" * 5)
    assert (events[0][2], set(states[10:])) == (1, {"no_signal"})


def test_what_is_far_from_every_class_is_unknown():
    beliefs = calibrated(
        np.array([[0.9, 0.1, 0]] * 2), np.array([0.1, 0.6]), Calibration(unknown_distance=0.3)
    )
    assert beliefs.argmax(axis=1).tolist() == [0, 3]
    assert beliefs.sum(axis=1) == pytest.approx(1)


def alerted(marks):
    alerts = Alerts(AlertTimings())
    return [alerts.step(second, mark == "d") for second, mark in enumerate(marks)]


def test_long_and_accumulated_distractions_raise_alerts():
    assert alerted("ddddn") == [[], [], [], [LONG], []]
    assert [on for on in alerted("ddn" * 6) if on] == [[ACCUMULATED]] * 2
    assert not any(alerted("ddnn" * 10))


@pytest.fixture
def drive():
    """Ten minutes at 10 frames a second: three distractions, and two lapses in normal driving."""
    labels = [
        (0, 999, 0),
        (1000, 1099, 1),
        (1100, 1999, 0),
        (2000, 2099, 2),
        (2100, 2999, 0),
        (3000, 3019, 1),
        (3020, 5999, 0),
    ]
    timeline = np.arange(6000)
    entry = SimpleNamespace(
        timeline=timeline, kept=timeline, frame_rate=None, recording=SimpleNamespace(subject="a")
    )
    split = Split([entry], [[Interval(start, end, CLASSES[kind]) for start, end, kind in labels]])
    protocol, drinking = Continuous([entry], ClipShape(8, 8, 2, 1, 1), every=1), np.full(6000, 0.01)
    drinking[1005:1100], drinking[4000:4030], drinking[5000:5030] = 0.999, 0.75, 0.75
    answers = Answers(np.c_[1 - drinking, drinking, 0 * drinking], protocol.truth(split), CLASSES, CLASSES)
    seen = Whereabouts(np.ones((6000, 1)), np.random.default_rng(0).normal(size=(6000, 1, 100)))
    return LabelledDrives.of(protocol, split, CLASSES[0], 10), answers, seen


def test_events_found_delay_and_false_alarms(drive):
    drives, answers, seen = drive
    scores = drives.scores(answers, seen, Calibration(threshold=0.6))
    hours = (600 - 22) / 3600
    assert scores == pytest.approx(
        {
            "events_found": 0.5,
            "detection_delay_s": 0.7,
            "false_alarms_per_hour": 2 / hours,
            "normal_driving_hours": hours,
        }
    )


def test_an_alarm_that_never_ends_is_false_many_times(drive):
    drives, answers, seen = drive
    always = replace(answers, decisions=np.tile([0, 1, 0], (6000, 1)))
    assert drives.scores(always, seen, Calibration())["false_alarms_per_hour"] > 600


def test_a_class_that_flickers_in_normal_driving_must_last_longer(drive):
    drives, answers, seen = drive
    decisions = np.tile([0.98, 0.01, 0.01], (6000, 1))
    decisions[1000:1100], decisions[2000:2100], decisions[4000:4003] = np.eye(3)[[1, 2, 2]]
    calibration = calibrate(drives, replace(answers, decisions=decisions), seen, 1)
    assert calibration.smoothing_s == (0.25, 1, 2)
    scores = drives.scores(replace(answers, decisions=decisions), seen, calibration)
    assert (scores["events_found"], scores["false_alarms_per_hour"]) == (1, 0)


def test_the_threshold_keeps_to_the_chosen_rate_of_false_alarms(drive):
    drives, answers, seen = drive
    answers.decisions[4000:4045] = answers.decisions[1050]
    lenient, strict = (calibrate(drives, answers, seen, rate) for rate in (20, 1))
    assert lenient.threshold < strict.threshold
    assert (lenient.false_alarms_per_hour > 1, strict.false_alarms_per_hour) == (True, 0)
    assert strict.temperature > 1  # The model is sure and wrong about all reading.
    assert drives.scores(answers, seen, strict)["events_found"] == 0.5


@pytest.mark.parametrize(("offset", "spread"), [(0, 1), (-2, 0.6), (30, 3)])
def test_an_unknown_activity_is_found_by_what_is_usual_for_the_driver(drive, offset, spread):
    """The second driver's reading lies nearer to training's normal driving than their normal driving does."""
    drives, answers, seen = drive
    answers.decisions[4000:] = answers.decisions[0]
    seen.places[2000:2100] += 2
    seen = seen._replace(places=seen.places * spread + offset)
    scores = drives.scores(answers, seen, replace(AS_FITTED, usual_spreads=(spread * 0.7,)))
    assert (scores["events_found"], scores["false_alarms_per_hour"]) == (1, 0)


def test_what_is_usual_is_calibrated_for_each_source_that_validation_has(drive):
    drives, answers, seen = drive
    seen = Whereabouts(seen.distances * [3, 0.5, np.nan], seen.places * np.c_[[0.6, 2, np.nan]] + 9)
    calibration = calibrate(drives, answers, seen, 1)
    assert calibration.usual_distances == (3, 0.5, 1)
    assert calibration.usual_spreads == pytest.approx((0.6, 2, 1), abs=0.01)
    assert calibration.unknown_distance == 1.6


ATTENTIVE, DRINKING = [1, 0, 0], [0.02, 0.98, 0]


def novelties(*stretches, distance=1.0):
    """The last of each stretch, which has its seconds, each source's place, and the probabilities."""
    habit, rng, last = Habit(2, 400, AS_FITTED), np.random.default_rng(0), []
    for seconds, places, probabilities in stretches:
        for _ in range(5 * seconds):
            seen = Whereabouts(distance + 0 * np.array(places), rng.normal(np.c_[places], size=(2, 400)))
            novelty = habit.novelty(habit.time_s + 0.2, np.array(probabilities), seen)
        last.append(novelty)
    return last


def test_a_habit_is_learned_from_normal_driving_alone():
    _, attentive, dozing = novelties((300, [9, 9], DRINKING), (60, [5, 5], ATTENTIVE), (1, [7, 5], ATTENTIVE))
    assert (attentive, dozing) == pytest.approx((1, 5**0.5), abs=0.15)


def test_a_driver_who_has_sat_still_may_move_as_others_do():
    habit, probabilities = Habit(1, 4, AS_FITTED), np.array(ATTENTIVE)
    for step in range(600):
        habit.novelty(step / 5, probabilities, Whereabouts(np.ones(1), np.zeros((1, 4))))
    moved = Whereabouts(np.ones(1), np.ones((1, 4)))
    assert habit.novelty(120, probabilities, moved) < AS_FITTED.unknown_distance


def test_what_is_unknown_stays_so_for_minutes_but_not_for_ever():
    _, asleep, accepted = novelties(
        (60, [0, 0], ATTENTIVE), (300, [3, 3], ATTENTIVE), (600, [3, 3], ATTENTIVE)
    )
    assert accepted < AS_FITTED.unknown_distance < asleep


def test_a_distraction_is_unknown_only_if_far_from_its_class_and_from_the_habit():
    attentive = 60, [0, 0], ATTENTIVE
    assert novelties(attentive, (1, [9, 9], DRINKING), distance=1.1)[-1] == 1.1
    assert novelties(attentive, (1, [9, 9], DRINKING), distance=2)[-1] == 2
    assert novelties(attentive, (1, [0, 0], DRINKING), distance=2)[-1] == pytest.approx(1, abs=0.1)


def test_a_lost_source_makes_nothing_novel():
    _, with_one, with_none, back = novelties(
        (60, [5, 9], ATTENTIVE),
        (30, [np.nan, 9], ATTENTIVE),
        (1, [np.nan] * 2, [np.nan] * 3),
        (1, [5, 9], ATTENTIVE),
    )
    assert (with_one, back) == pytest.approx((1, 1), abs=0.1)
    assert np.isnan(with_none)


def test_a_sure_distraction_is_not_delayed_by_looking_unknown():
    def state_after_a_second(probabilities):
        detector = EventDetector(CLASSES, AS_FITTED)
        for step in range(6):
            detector.step(step / 5, calibrated(np.array(probabilities), 2.7, AS_FITTED))
        return detector.state

    assert state_after_a_second([0, 1, 0]) == "unknown"
    assert state_after_a_second([1, 0, 0]) == "normal_driving"

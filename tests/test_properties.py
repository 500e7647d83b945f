"""What must hold for any labels, intervals, COCO file and geometry. Each run tries the same examples."""

import csv
import json
from itertools import accumulate
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pycocotools import mask as rle

from incabin.activity.clips import causal_rows, cut_windows
from incabin.activity.labels import Interval, IntervalLabels
from incabin.activity.spec import ClipShape
from incabin.activity.splits import activity_codes
from incabin.io.errors import UserError
from incabin.io.tables import as_text_cell, from_text_cell
from incabin.posture.annotations import read_annotations
from incabin.posture.belt_geometry import Line, distance_to_curve_mm
from incabin.posture.camera import DepthImage, Lens
from incabin.posture.skeleton import KEYPOINTS
from incabin.posture.study import VehicleAxes
from incabin.posture.window import Window
from incabin.synthetic.shapes import rotation

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

ACTIVITIES = ["normal_driving", "drinking", "läsa", "=sum(a1)"]


def numbers(low, high, shape):
    return arrays(float, shape, elements=st.floats(low, high, allow_subnormal=False))


@st.composite
def intervals(draw):
    parts = draw(st.lists(st.tuples(st.integers(1, 5), st.integers(0, 30)), min_size=1, max_size=8))
    edges = list(accumulate((step for part in parts for step in part), initial=-1))[1:]
    return [Interval(*edges[i : i + 2], draw(st.sampled_from(ACTIVITIES))) for i in range(0, len(edges), 2)]


def saved(rows, separator=",", line_end="\n", encoding="utf-8"):
    with Path("labels.csv").open("w", newline="", encoding=encoding) as file:
        csv.writer(file, delimiter=separator, lineterminator=line_end).writerows(rows)
    return IntervalLabels(Path("labels.csv"), "normal_driving")


@given(intervals(), st.data())
def test_labels_read_the_same_however_they_were_saved(truth, data):
    spelt = data.draw(st.sampled_from([str, str.upper, lambda cell: f" {cell} "]))
    order = data.draw(st.permutations(range(5)))
    rows = [["subject", "recording", "start", "end", "activity"]]
    rows += [["Åsa", "drive 1", *map(str, each)] for each in data.draw(st.permutations(truth))]
    rows = [[spelt(row[column]) for column in order] for row in rows]
    rows.insert(data.draw(st.integers(0, len(rows))), [""] * 5)
    style = (data.draw(st.sampled_from(each)) for each in (",;\t", ["\n", "\r\n"], ["utf-8", "utf-8-sig"]))
    title = data.draw(st.sampled_from([[], [["Labels of May"]]]))
    assert saved(title + rows, *style).recordings == {("åsa", "drive 1"): truth}


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 8)), min_size=2, max_size=5, unique=True))
def test_intervals_are_refused_just_when_they_overlap(spans):
    frames = [frame for start, length in spans for frame in range(start, start + length + 1)]
    rows = [["a", "b", start, start + length, "drinking"] for start, length in spans]
    if len(set(frames)) < len(frames):
        with pytest.raises(UserError, match="overlap"):
            saved(rows)
    else:
        assert len(saved(rows).recordings["a", "b"]) == len(spans)


@given(intervals(), st.integers(1, 12), st.integers(1, 12))
def test_windows_cover_each_labelled_frame_and_hold_one_activity(truth, length, every):
    frames = np.arange(truth[-1].end + 3)
    codes = activity_codes(frames, truth, ACTIVITIES)
    for frame, code in zip(frames, codes, strict=True):
        assert code == next(
            (ACTIVITIES.index(name) for start, end, name in truth if start <= frame <= end), -1
        )
    covered = np.zeros(len(frames), bool)
    for _, first, last, activity in zip(*cut_windows([codes], length, min(every, length)), strict=True):
        assert set(codes[first : last + 1]) == {activity}
        covered[first : last + 1] = True
    assert (covered == (codes >= 0)).all()


@given(st.integers(0, 200), st.integers(2, 12), st.integers(1, 8))
def test_a_causal_clip_ends_now_and_never_looks_ahead(now, frames, stride):
    clip = ClipShape(8, 8, frames, stride, 1)
    (rows,) = causal_rows(np.array([now]), clip)
    assert rows[-1] == now
    assert (np.diff(rows) >= 0).all()
    assert rows[0] >= max(0, now + 1 - clip.window)


@given(st.text("=+-@\t ab1", max_size=5))
def test_text_stays_text_in_a_spreadsheet(text):
    assert as_text_cell(text).lstrip(" ")[:1] not in ("=", "+", "-", "@") or text[0] == " "
    assert from_text_cell(as_text_cell(text)) == text


def coco(annotation, category):
    image = {"id": 7, "file_name": "a.png"}
    document = {"images": [image], "categories": [{"id": 1} | category]}
    Path("a.json").write_text(
        json.dumps(document | {"annotations": [{"image_id": 7, "category_id": 1} | annotation]})
    )
    return read_annotations(Path("a.json"))[0]


@given(st.lists(st.sampled_from(KEYPOINTS), min_size=1, unique=True), numbers(0, 500, (18, 2)), st.booleans())
def test_keypoints_are_matched_by_name_in_any_order(names, pixels, shouted):
    points = {name: [*pixels[KEYPOINTS.index(name)], 2] for name in names}
    spelt = [name.upper().replace("_", " ") if shouted else name for name in names]
    image = coco({"keypoints": np.ravel([*points.values()]).tolist()}, {"name": "person", "keypoints": spelt})
    assert image.keypoints.tolist() == [points.get(name, [0, 0, 0]) for name in KEYPOINTS]


@given(arrays(bool, st.tuples(st.integers(1, 12), st.integers(1, 12))))
def test_a_belt_mask_survives_both_kinds_of_run_lengths(mask):
    runs = np.diff(np.flatnonzero(np.diff(mask.ravel("F"), prepend=False)), prepend=0, append=mask.size)
    for counts in (runs.tolist(), rle.encode(np.asfortranarray(mask, np.uint8))["counts"].decode()):
        image = coco({"segmentation": {"size": mask.shape, "counts": counts}}, {"name": "Seat Belt"})
        assert (image.belt_mask(*mask.shape) == mask).all()


JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-5, 50) | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=7) | st.dictionaries(st.sampled_from(["size", "counts"]), inner),
)


@given(
    st.dictionaries(st.sampled_from(["keypoints", "segmentation", "bbox", "area", "iscrowd"]), JSON),
    st.booleans(),
)
def test_any_annotation_is_read_or_refused_with_a_message(annotation, is_belt):
    try:
        image = coco(annotation, {"name": "belt"} if is_belt else {"name": "person", "keypoints": ["nose"]})
        mask = image.belt_mask(8, 8)
    except UserError as error:
        outcome = "a." in str(error)
    else:
        outcome = np.isfinite(image.keypoints).all() and (mask is None or mask.shape == (8, 8))
    assert outcome


LENSES = st.builds(
    Lens,
    st.just(64),
    st.just(48),
    st.tuples(*[st.floats(60, 90)] * 2),
    st.tuples(st.floats(28, 36), st.floats(20, 28)),
    st.sampled_from(["none", "brown_conrady", "modified_brown_conrady"]),
    st.tuples(st.floats(-0.05, 0.05), *[st.floats(-0.005, 0.005)] * 4),
)
TURNS = numbers(-180, 180, 3).map(lambda angles: rotation(*angles)[0])


@given(LENSES, numbers(0, 47, (5, 2)), st.integers(0, 3))
def test_a_lifted_pixel_projects_back_however_the_camera_is_turned(lens, pixels, turns):
    depth = DepthImage(np.full((48, 64), 900, np.uint16), 1, lens, quarter_turns=turns)
    points = depth.points_mm(pixels)
    assert points[:, 2] == pytest.approx(900)
    assert depth.lens.project(points) == pytest.approx(pixels, abs=1e-3)


@given(numbers(-300, 300, 3), TURNS, numbers(-900, 900, 3))
def test_distances_to_the_belt_do_not_depend_on_where_the_camera_is(shoulder, turn, shift):
    along = np.linspace(0, 1, 20)[:, None]
    curve = along * [200, 300, 0] + along**2 * [0, 0, 60]

    def distances(point, curve):
        return np.linalg.norm(Line.through(curve).nearest_mm(point) - point), distance_to_curve_mm(
            point, curve
        )

    assert distances(turn @ shoulder + shift, curve @ turn.T + shift) == pytest.approx(
        distances(shoulder, curve), abs=1e-6
    )
    assert distances(shoulder, curve)[1] <= np.linalg.norm(curve - shoulder, axis=1).min() + 1e-9


@given(TURNS, st.floats(0.1, 10))
def test_vehicle_axes_are_square_and_the_seats_mirror_each_other(turn, length):
    axes = VehicleAxes(forward=tuple(length * turn[0]), up=tuple(turn[2]))
    left, right = axes.forward_inboard_up("left"), axes.forward_inboard_up("right")
    assert left @ left.T == pytest.approx(np.eye(3), abs=1e-9)
    assert right == pytest.approx(left * [[1], [-1], [1]])


@given(numbers(-50, 400, 2), numbers(0, 300, 2), numbers(-100, 500, (3, 2)))
def test_a_window_holds_its_box_and_takes_positions_back(corner, size, pixels):
    window = Window.around(np.r_[corner, corner + size], (96, 64))
    assert window.to_image(window.to_input(pixels)) == pytest.approx(pixels, abs=1e-6)
    inside = window.to_input(np.array([corner, corner + size]))
    assert ((inside > -1) & (inside < (64 + 8, 96 + 8))).all()

import json

import numpy as np
import pytest

from incabin.io.documents import write_json
from incabin.io.errors import UserError
from incabin.io.images import write_image
from incabin.posture.annotations import read_annotations
from incabin.posture.skeleton import INDEX
from incabin.posture.splits import hold_out
from incabin.posture.study import Study

PERSON = {"id": 71, "name": "Passenger", "keypoints": ["Right Shoulder", "leftShoulder", "ASIS-R", "thumb"]}
BELT = {"id": 5, "name": "Seat Belt"}
SQUARE = {"image_id": 1, "category_id": 5, "segmentation": [[0, 0, 4, 0, 4, 4, 0, 4]], "iscrowd": False}


def person(u, area):
    return {"image_id": 1, "category_id": 71, "keypoints": [u, 2, 2, 0, 0, 0, 5, 6, 1, 7, 7, 2], "area": area}


def read(tmp_path, *annotations):
    images = [{"id": n, "file_name": f"color\\{n}.jpg", "width": 8, "height": 6} for n in (1, 2)]
    (tmp_path / "labels.json").write_text(
        json.dumps({"images": images, "categories": [PERSON, BELT], "annotations": annotations})
    )
    return read_annotations(tmp_path / "labels.json")


def test_keypoints_are_matched_by_name_and_the_largest_person_is_the_occupant(tmp_path):
    first, second = read(tmp_path, person(1, area=10), {}, person(3, area=30))
    assert first.path == tmp_path / "color/1.jpg"
    assert first.keypoints[INDEX["right_shoulder"]].tolist() == [3, 2, 2]
    assert first.keypoints[INDEX["right_hip"]].tolist() == [5, 6, 1]
    assert (first.keypoints[:, 2] > 0).sum() == 2
    assert (first.occupied, second.occupied) == (True, False)


def test_an_image_has_no_belt_only_if_the_file_labels_belts(tmp_path):
    assert read(tmp_path, person(1, 10))[1].belt_mask(6, 8) is None
    first, second = read(tmp_path, SQUARE)
    assert (first.belt_mask(6, 8).sum(), second.belt_mask(6, 8).sum()) == (16, 0)
    assert first.occupied is second.occupied is None


def test_run_lengths_give_the_polygons_mask(tmp_path):
    run_lengths = SQUARE | {"segmentation": {"size": [6, 8], "counts": [0, 4, 2, 4, 2, 4, 2, 4, 26]}}
    assert (read(tmp_path, run_lengths)[0].belt_mask(6, 8) == read(tmp_path, SQUARE)[0].belt_mask(6, 8)).all()


@pytest.mark.parametrize(
    ("annotation", "cause"),
    [
        (person(1, 10) | {"keypoints": [1, 2, 2]}, "3 keypoint values"),
        (SQUARE | {"image_id": 9}, "on image 9"),
        (SQUARE | {"segmentation": [], "bbox": [0, 0, 4, 4]}, "with a box only"),
    ],
)
def test_a_mistake_is_named(tmp_path, annotation, cause):
    with pytest.raises(UserError, match=cause):
        read(tmp_path, annotation)


@pytest.mark.parametrize("name", ["coco_annotator_keypoints", "cvat_empty", "cvat_polygons"])
def test_an_export_of_something_else_is_described(real, name):
    path = real / f"exports/{name}.json"
    with pytest.raises(UserError, match="neither an occupant nor a belt") as caught:
        read_annotations(path)
    assert f"{len(json.loads(path.read_text())['images'])} images" in str(caught.value)


def test_validation_holds_out_whole_people(study):
    training, validation = hold_out(read_annotations(study / "train.json"), 0.25, None)
    people = [{image.path.parents[1] for image in images} for images in (training, validation)]
    assert (len(people[0]), len(people[1]), people[0] & people[1]) == (3, 1, set())


def test_a_participants_recordings_are_held_out_together(study, tmp_path):
    people = {"p01": "anna", "p02": "bob", "p03": "anna", "p04": "cy"}
    entries = [{"path": f"bags/{name}.bag", "participant": person} for name, person in people.items()]
    (tmp_path / "study.yaml").write_text(json.dumps({"recordings": entries}))
    _, validation = hold_out(read_annotations(study / "train.json"), 0.6, Study(tmp_path / "study.yaml"))
    assert {image.path.parents[1].name for image in validation} == {"p01", "p03", "p04"}


@pytest.mark.parametrize("name", ["no_seatbelt", "Unbelted", "belt buckle"])
def test_other_things_with_belt_in_their_name_are_no_webbing(tmp_path, monkeypatch, name):
    monkeypatch.setitem(BELT, "name", name)
    assert read(tmp_path, SQUARE, person(1, 10))[0].belts is None


def test_cvats_two_exports_come_back_as_one_set_of_labels(tmp_path):
    for name in ("one", "two"):
        write_image(tmp_path / f"images/default/{name}.png", np.zeros((6, 8), np.uint8))
    for file, order, annotation in (
        ("person_keypoints", ("one", "two"), person(3, 30)),
        ("instances", ("two", "one"), SQUARE),
    ):
        images = [{"id": number, "file_name": f"{name}.png"} for number, name in enumerate(order, 1)]
        write_json(
            tmp_path / f"annotations/{file}_default.json",
            {"images": images, "categories": [PERSON, BELT], "annotations": [annotation]},
        )
    found = {image.path.stem: image for image in read_annotations(tmp_path / "annotations")}
    assert found["one"].path == tmp_path / "images/default/one.png"
    assert [(image.keypoints[:, 2].any(), image.belt_mask(6, 8).sum()) for image in found.values()] == [
        (False, 16),
        (True, 0),
    ]
    assert found["two"].occupied is None


def test_a_name_that_fits_two_images_is_refused(tmp_path):
    for folder in ("a", "b"):
        write_image(tmp_path / folder / "color/1.jpg", np.zeros((6, 8), np.uint8))
    with pytest.raises(UserError, match="which may be"):
        read(tmp_path, SQUARE)

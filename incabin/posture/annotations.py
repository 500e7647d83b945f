"""COCO labels, as COCO Annotator and CVAT export them."""

import logging
import os
import re
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat

from incabin.io.documents import read_json, validated
from incabin.io.errors import UserError, some
from incabin.io.files import checksum, fingerprint, visible_names
from incabin.io.images import LONGEST_SIDE_PX
from incabin.io.names import canonical, composed
from incabin.posture.labels import LabelledImage, Person
from incabin.posture.rgbd_folder import COLOUR_FOLDER, DEPTH_FOLDER
from incabin.posture.skeleton import KEYPOINTS, SHOULDERS, keypoint_index
from incabin.posture.window import extent

log = logging.getLogger(__name__)

_BELT_NAME = re.compile(r"(shoulder|lap|pelvis)?(seat|safety)?belts?(webbing|mask)?")
_OCCUPANT_NAMES = ("person", "occupant", "passenger", "driver")
_SEATED_BODY = np.array([[-0.85, -1], [0.85, 2]])

# The memory that a polygon takes to draw grows with its length, however far outside the image it lies.
_Pixels = Annotated[float, Field(ge=-2 * LONGEST_SIDE_PX, le=2 * LONGEST_SIDE_PX)]
_Side = Annotated[int, Field(ge=0, le=LONGEST_SIDE_PX)]


class _Image(BaseModel):
    id: int | str
    file_name: str
    width: _Side | None = None
    height: _Side | None = None
    frame: int | None = None


class _Category(BaseModel):
    id: int | str
    name: str
    keypoints: list[str] | None = None


class _RunLengths(BaseModel):
    size: tuple[_Side, _Side]
    counts: str | list[Annotated[int, Field(ge=0, le=LONGEST_SIDE_PX**2)]]


class _Annotation(BaseModel):
    image_id: int | str
    category_id: int | str
    keypoints: list[_Pixels] | None = None
    segmentation: list[list[_Pixels]] | _RunLengths | None = None
    bbox: list[_Pixels] | None = None
    area: FiniteFloat | None = None
    iscrowd: bool = False


class _Document(BaseModel):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation] = []


def read_annotations(path: Path) -> list[LabelledImage]:
    """From a file, or from all of a folder's: CVAT exports keypoints and outlines apart."""
    documents = {file: _read_document(file) for file in _files_of(path)}
    entries: dict[Path, _Image] = {}
    people: dict[Path, list[Person]] = defaultdict(list)
    belts: dict[Path, list[Any]] = defaultdict(list)
    searched_for_people: set[Path] = set()
    searched_for_belts: set[Path] = set()
    for file, document in documents.items():
        places = _places(document.images, file)
        entries |= {places[str(image.id)]: image for image in document.images}
        categories = {str(category.id): category for category in document.categories}
        for annotation in document.annotations:
            place, category = places[str(annotation.image_id)], categories[str(annotation.category_id)]
            if _is_belt(category):
                belts[place].append(_outline(annotation, file))
            elif _is_occupant(category):
                people[place].append(_person(annotation, category, file))
        used = [categories[key] for key in {str(each.category_id) for each in document.annotations}]
        searched_for_people.update(places.values() if any(map(_is_occupant, used)) else ())
        searched_for_belts.update(places.values() if any(map(_is_belt, used)) else ())
    if not belts and not any(person.posed for found in people.values() for person in found):
        raise UserError(_lacks_labels(list(documents.values()), path))
    for file, document in documents.items():
        _warn_of_ignored(document, file)
    return [
        LabelledImage(
            path=place,
            size=(entry.height, entry.width) if entry.height and entry.width else None,
            frame=entry.frame,
            occupied=place in people
            if place in people or (place in searched_for_people and place not in belts)
            else None,
            people=tuple(sorted(people.get(place, []), key=lambda person: (not person.posed, -person.area))),
            belts=[outline for outline in belts.get(place, []) if outline]
            if place in searched_for_belts
            else None,
        )
        for place, entry in entries.items()
    ]


def checksum_of_labels(path: Path) -> str:
    return fingerprint([checksum(file) for file in _files_of(path)])


def _files_of(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return [path / name for name in visible_names(path) if name.lower().endswith(".json")]


def _read_document(file: Path) -> _Document:
    raw = read_json(file)
    if isinstance(raw, dict) and isinstance(raw.get("annotations"), list):
        raw["annotations"] = [annotation for annotation in raw["annotations"] if annotation]
    document = validated(raw, _Document, file)
    images, categories = ({str(each.id) for each in part} for part in (document.images, document.categories))
    if len(images) < len(document.images):
        raise UserError(f"{file} gives two images the same id. Export it again.")
    for annotation in document.annotations:
        if str(annotation.category_id) not in categories or str(annotation.image_id) not in images:
            raise UserError(
                f"{file} has an annotation of category {annotation.category_id} on image "
                f"{annotation.image_id}, and lacks one of them."
            )
    return document


def _places(images: list[_Image], file: Path) -> dict[str, Path]:
    """Labelling tools drop the folders, so an image that is not at its path is found by its name."""
    names = {str(image.id): Path(image.file_name.replace("\\", "/")) for image in images}
    places = {key: file.parent / name for key, name in names.items()}
    lost = [key for key, place in places.items() if not place.is_file()]
    root = file.resolve().parents[1] if file.resolve().parent.name == "annotations" else file.parent
    namesakes = defaultdict(list)
    for folder, subfolders, files in os.walk(root) if lost else ():
        subfolders[:] = [name for name in subfolders if name != DEPTH_FOLDER and not name.startswith(".")]
        for name in files:
            namesakes[composed(name)].append(Path(folder, name))
    for key in lost:
        parts = Path(composed(names[key])).parts or ("",)
        found = [
            place for place in namesakes[parts[-1]] if Path(composed(place)).parts[-len(parts) :] == parts
        ]
        # Of a selected image and the tool's copy of it, only the first has depth beside it.
        found = [place for place in found if place.parent.name == COLOUR_FOLDER] or found
        if len(found) > 1:
            raise UserError(
                f"{file} names the image {names[key]}, which may be {some(found, most=3)}. Keep one."
            )
        places[key] = found[0] if found else places[key]
    return places


def _warn_of_ignored(document: _Document, file: Path) -> None:
    used = {str(annotation.category_id) for annotation in document.annotations}
    if others := [
        c.name for c in document.categories if str(c.id) in used and not (_is_belt(c) or _is_occupant(c))
    ]:
        log.warning(
            "%s: these categories are neither occupant nor belt, and are ignored: %s.", file, some(others)
        )
    names = {name for c in document.categories if _is_occupant(c) for name in c.keypoints or []}
    if unknown := sorted(name for name in names if keypoint_index(name) is None):
        log.warning("%s: these keypoints are not of the skeleton and are ignored: %s.", file, some(unknown))


def _is_belt(category: _Category) -> bool:
    return (
        not _is_occupant(category)
        and _BELT_NAME.fullmatch(canonical(category.name).replace("_", "")) is not None
    )


def _is_occupant(category: _Category) -> bool:
    return canonical(category.name) in _OCCUPANT_NAMES or any(
        keypoint_index(name) is not None for name in category.keypoints or []
    )


def _outline(annotation: _Annotation, path: Path) -> Any:
    if isinstance(annotation.segmentation, _RunLengths):
        return annotation.segmentation.model_dump()
    if not annotation.segmentation and any(annotation.bbox or []):
        raise UserError(
            f"{path} marks the belt of image {annotation.image_id} with a box only. "
            "Outline it with a polygon or a mask."
        )
    return [polygon for polygon in annotation.segmentation or [] if len(polygon) >= 6]


def _person(annotation: _Annotation, category: _Category, path: Path) -> Person:
    points = np.zeros((len(KEYPOINTS), 3))
    if annotation.keypoints and not annotation.iscrowd:
        names = category.keypoints or []
        if len(annotation.keypoints) != 3 * len(names):
            raise UserError(
                f"{path}: a person in image {annotation.image_id} has {len(annotation.keypoints)} keypoint "
                "values, and "
                f"the category {category.name} names {len(names)} keypoints, of 3 values each. "
                "Export it again."
            )
        for name, point in zip(names, np.reshape(annotation.keypoints, (-1, 3)), strict=True):
            if (index := keypoint_index(name)) is not None and point[2]:
                if points[index, 2]:
                    raise UserError(
                        f"{path}: in image {annotation.image_id}, {name} and another name both mean "
                        f"{KEYPOINTS[index]}. Keep one."
                    )
                points[index] = point
    marked = points[points[:, 2] > 0, :2]
    if points[SHOULDERS, 2].all():
        # Keypoints may come with no box. A detector's would hold the seated body, not just these points.
        shoulders = points[SHOULDERS, :2]
        marked = np.vstack(
            [marked, shoulders.mean(axis=0) + np.linalg.norm(np.diff(shoulders, axis=0)) * _SEATED_BODY]
        )
    box = extent(marked) if len(marked) else np.zeros(4)
    if len(annotation.bbox or []) == 4 and annotation.bbox and all(annotation.bbox[2:]):
        box = np.cumsum(np.reshape(annotation.bbox, (2, 2)), axis=0).ravel()
    return Person(points, box, float(annotation.area or (box[2:] - box[:2]).prod()), annotation.iscrowd)


def _lacks_labels(documents: list[_Document], path: Path) -> str:
    held = dict.fromkeys(
        category.name + (f" (keypoints: {some(category.keypoints, most=5)})" if category.keypoints else "")
        for document in documents
        for category in document.categories
    )
    return (
        f"{path} labels neither an occupant nor a belt. It holds {sum(len(d.images) for d in documents)} "
        f"images and {sum(len(d.annotations) for d in documents)} annotations, with the categories "
        f"{some(held)}. Needed are keypoints named as COCO's (such as right_shoulder) or upper_sternum, "
        "or outlines in a category called seat_belt."
    )

"""COCO labels, as COCO Annotator and CVAT export them."""

import logging
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as rle
from pydantic import BaseModel, FiniteFloat

from incabin.io.documents import read_json, validated
from incabin.io.errors import UserError, some
from incabin.io.images import read_rgb
from incabin.io.names import canonical
from incabin.posture.skeleton import KEYPOINTS, keypoint_index

log = logging.getLogger(__name__)

_BELT_NAME = re.compile(r"(shoulder|lap|pelvis)?(seat|safety)?belts?(webbing|mask)?")
_OCCUPANT_NAMES = ("person", "occupant", "passenger", "driver")


class _Image(BaseModel):
    id: int | str
    file_name: str
    width: int | None = None
    height: int | None = None
    frame: int | None = None


class _Category(BaseModel):
    id: int | str
    name: str
    keypoints: list[str] | None = None


class _RunLengths(BaseModel):
    size: tuple[int, int]
    counts: str | list[int]


class _Annotation(BaseModel):
    image_id: int | str
    category_id: int | str
    keypoints: list[FiniteFloat] | None = None
    segmentation: list[list[FiniteFloat]] | _RunLengths | None = None
    bbox: list[FiniteFloat] | None = None
    area: FiniteFloat | None = None
    iscrowd: bool = False


class _Document(BaseModel):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation] = []


@dataclass(frozen=True)
class LabelledImage:
    path: Path
    size: tuple[int, int] | None
    frame: int | None
    occupied: bool | None
    """None where the labels do not say."""
    keypoints: np.ndarray
    """(keypoint, 3): u, v and COCO's flag, which is 0 for no label, 1 for hidden and 2 for visible."""
    area: float
    belts: list[Any] | None
    """The belt's outlines; None if the file says nothing about belts."""

    def read(self) -> np.ndarray:
        image = read_rgb(self.path)
        self.require_size(image.shape[:2])
        return image

    def require_size(self, size: tuple[int, ...]) -> None:
        if self.size not in (None, size):
            raise UserError(
                f"{self.path} was labelled at {self.size} (height, width), and the image is {size}. "
                "Labels must be on the upright image at its full size; check the recording's rotation."
            )

    def belt_mask(self, height: int, width: int) -> np.ndarray | None:
        if self.belts is None:
            return None
        parts = []
        for outline in self.belts:
            if isinstance(outline, list):
                parts += rle.frPyObjects(outline, height, width)
            elif tuple(outline["size"]) != (height, width):
                raise UserError(
                    f"The belt mask of {self.path} is {outline['size']}, unlike the image. Export it again."
                )
            else:
                parts.append(
                    outline if isinstance(outline["counts"], str) else rle.frPyObjects(outline, height, width)
                )
        return rle.decode(parts).any(axis=2) if parts else np.zeros((height, width), bool)


def read_annotations(path: Path) -> list[LabelledImage]:
    """Of several people in an image, the occupant is the largest."""
    raw = read_json(path)
    if isinstance(raw, dict) and isinstance(raw.get("annotations"), list):
        raw["annotations"] = [annotation for annotation in raw["annotations"] if annotation]
    document = validated(raw, _Document, path)
    categories = {str(category.id): category for category in document.categories}
    image_ids = {str(image.id) for image in document.images}
    if len(image_ids) < len(document.images):
        raise UserError(f"{path} gives two images the same id. Export it again.")
    people, belts = defaultdict(list), defaultdict(list)
    for annotation in document.annotations:
        image, category = str(annotation.image_id), categories.get(str(annotation.category_id))
        if category is None or image not in image_ids:
            raise UserError(
                f"{path} has an annotation of category {annotation.category_id} on image {image}, "
                "and lacks one of them."
            )
        if _is_belt(category):
            belts[image].append(_outline(annotation, path))
        elif _is_occupant(category):
            people[image].append(_person(annotation, category, path))
    if not belts and not any(points[:, 2].any() for found in people.values() for points, _ in found):
        raise UserError(_lacks_labels(document, path))
    used = {str(annotation.category_id) for annotation in document.annotations}
    if others := [
        c.name for key, c in categories.items() if key in used and not (_is_belt(c) or _is_occupant(c))
    ]:
        log.warning(
            "%s: these categories are neither occupant nor belt, and are ignored: %s.", path, some(others)
        )
    if unknown := {
        n
        for c in document.categories
        if _is_occupant(c)
        for n in c.keypoints or []
        if keypoint_index(n) is None
    }:
        log.warning(
            "%s: these keypoints are not of the skeleton and are ignored: %s.", path, some(sorted(unknown))
        )
    labelled = []
    for entry in document.images:
        image = str(entry.id)
        nobody = np.zeros((len(KEYPOINTS), 3)), 0.0
        keypoints, area = max(
            people.get(image, [nobody]), key=lambda person: (person[0][:, 2].any(), person[1])
        )
        labelled.append(
            LabelledImage(
                path=path.parent / entry.file_name.replace("\\", "/"),
                size=(entry.height, entry.width) if entry.height and entry.width else None,
                frame=entry.frame,
                occupied=True if image in people else False if people and image not in belts else None,
                keypoints=keypoints,
                area=area,
                belts=[outline for outline in belts.get(image, []) if outline] if belts else None,
            )
        )
    return labelled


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


def _person(annotation: _Annotation, category: _Category, path: Path) -> tuple[np.ndarray, float]:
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
            if (index := keypoint_index(name)) is not None:
                points[index] = point
    marked = points[points[:, 2] > 0, :2]
    box_area = np.prod(annotation.bbox[2:4]) if annotation.bbox else 0
    return points, float(annotation.area or box_area or (np.ptp(marked, axis=0).prod() if len(marked) else 0))


def _lacks_labels(document: _Document, path: Path) -> str:
    held = [
        category.name + (f" (keypoints: {some(category.keypoints, most=5)})" if category.keypoints else "")
        for category in document.categories
    ]
    return (
        f"{path} labels neither an occupant nor a belt. It holds {len(document.images)} images and "
        f"{len(document.annotations)} annotations, with the categories {some(held)}. "
        "Needed are keypoints named as "
        "COCO's (such as right_shoulder) or upper_sternum, or outlines in a category called seat_belt."
    )

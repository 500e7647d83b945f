"""A model's answers as COCO JSON, for a person to correct or for another model to learn from."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from tqdm import tqdm

from incabin.io.documents import write_json
from incabin.io.errors import UserError
from incabin.io.files import visible_names
from incabin.io.images import IMAGE_SUFFIXES, read_rgb
from incabin.posture.frames import Frame
from incabin.posture.observers import ModelObserver
from incabin.posture.rgbd_folder import DEPTH_FOLDER
from incabin.posture.sighting import Sighting
from incabin.posture.skeleton import BONES, KEYPOINTS, SHOULDERS, STERNUM
from incabin.posture.window import extent

_PERSON, _BELT = 1, 2
_CATEGORIES = [
    {
        "id": _PERSON,
        "name": "person",
        "supercategory": "",
        "keypoints": KEYPOINTS,
        "skeleton": (np.array(BONES) + 1).tolist(),
    },
    {"id": _BELT, "name": "seat_belt", "supercategory": ""},
]
_BOX_GROWTH = 0.15
_OUTLINE_TOLERANCE_PX = 0.8
_LEAST_OUTLINE_SHARE = 1e-4


def images_in(folder: Path) -> list[Path]:
    """The colour images in a folder and below it."""
    found = []
    for name in visible_names(folder):
        if (folder / name).is_dir() and name != DEPTH_FOLDER:
            found += images_in(folder / name)
        elif Path(name).suffix.lower() in IMAGE_SUFFIXES:
            found.append(folder / name)
    return found


def write_prelabels(
    images: Sequence[Path],
    observer: ModelObserver,
    out: Path,
    *,
    bare_names: bool = False,
    for_training: bool = False,
) -> None:
    """A person gets a sternum to drag even from a model that knows none, unless it is `for_training`."""
    names = [
        image.name if bare_names else Path(os.path.relpath(image, out.parent)).as_posix() for image in images
    ]
    _require_distinct(names)
    look = observer.watch(out, tracked=False)
    entries, annotations = [], []
    for number, image in enumerate(tqdm(images, "Labelling", unit="image", leave=False, delay=1), 1):
        colour = read_rgb(image)
        (sighting,) = look([Frame(number, None, colour, None)])
        assert sighting is not None
        entries.append(
            {"id": number, "file_name": names[number - 1], "height": len(colour), "width": colour.shape[1]}
        )
        found = [
            _person(sighting if for_training else _with_sternum(sighting), colour.shape, bare_names),
            _belt(sighting),
        ]
        annotations += [{"image_id": number, "iscrowd": 0} | each for each in found if each]
    write_json(
        out,
        {
            "info": {
                "description": f"Model-labelled by {observer.description}",
                "synthetic": observer.synthetic,
            },
            "licenses": [],
            "categories": _CATEGORIES,
            "images": entries,
            "annotations": [{"id": number} | each for number, each in enumerate(annotations, 1)],
        },
    )


def _require_distinct(names: Collection[str]) -> None:
    if len(set(names)) < len(names):
        raise UserError(
            "COCO Annotator knows images by name, and some of these share one. `select` names them apart."
        )


def _with_sternum(sighting: Sighting) -> Sighting:
    if not np.isnan(sighting.scores[STERNUM]) or not sighting.found[SHOULDERS].all():
        return sighting
    pixels, found = sighting.pixels.copy(), sighting.found.copy()
    pixels[STERNUM], found[STERNUM] = pixels[SHOULDERS].mean(axis=0), True
    return sighting._replace(pixels=pixels, found=found)


def _person(sighting: Sighting, size: tuple[int, ...], outlined: bool) -> dict[str, Any]:
    if not (sighting.occupied and sighting.found.any()):
        return {}
    box = sighting.box
    if box is None:
        box = extent(sighting.pixels[sighting.found])
        box += _BOX_GROWTH * (box[2:] - box[:2]).max() * np.array([-1, -1, 1, 1])
    left, top, right, bottom = box.clip(0, [size[1], size[0]] * 2).round(1).tolist()
    points = [
        (round(u, 2), round(v, 2), 2) if found else (0, 0, 0)
        for (u, v), found in zip(sighting.pixels.tolist(), sighting.found, strict=True)
    ]
    return {
        "category_id": _PERSON,
        "keypoints": [value for point in points for value in point],
        "num_keypoints": int(sighting.found.sum()),
        "bbox": [left, top, round(right - left, 1), round(bottom - top, 1)],
        "area": round((right - left) * (bottom - top)),
        # COCO Annotator drops a box that has no polygon.
        "segmentation": [[left, top, right, top, right, bottom, left, bottom]] if outlined else [],
        "isbbox": True,
    }


def _belt(sighting: Sighting) -> dict[str, Any]:
    if sighting.belt is None:
        return {}
    mask = sighting.belt.astype(np.uint8)
    # COCO's polygons run along the pixels' edges, and OpenCV's through their centres.
    corners = cv2.dilate(np.pad(mask, (0, 1)), np.ones((2, 2), np.uint8))
    contours = cv2.findContours(corners, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    outlines = [
        outline.ravel().tolist()
        for contour in contours
        if cv2.contourArea(contour) > _LEAST_OUTLINE_SHARE * mask.size
        and len(outline := cv2.approxPolyDP(contour, _OUTLINE_TOLERANCE_PX, closed=True)) >= 3
    ]
    region = {"segmentation": outlines, "bbox": cv2.boundingRect(mask), "area": int(mask.sum())}
    return {"category_id": _BELT} | region if outlines else {}

"""A frame with what was seen drawn on it, and with no face in it."""

import cv2
import numpy as np

from incabin.io.images import encode_image, resize
from incabin.posture.sighting import Sighting
from incabin.posture.skeleton import BONES, FACE
from incabin.posture.torso import chest_of

_LONGER_SIDE = 480
_BLUR_CELLS = 14
_BELT_COLOUR, _BONE_COLOUR, _POINT_COLOUR = (255, 150, 30), (255, 255, 255), (40, 200, 255)
_TORSO = np.array([[-1.2, 0], [1.2, 0], [1.2, 3], [-1.2, 3]])
_FACE_RADIUS = 1.1


def overlay(colour: np.ndarray, sighting: Sighting, *, show_faces: bool) -> np.ndarray:
    scale = _LONGER_SIDE / max(colour.shape)
    height, width = (2 * max(1, round(scale * side / 2)) for side in colour.shape[:2])  # Even, for video.
    found = sighting.found & sighting.occupied
    pixels = np.where(found[:, None], scale * sighting.pixels, np.nan)
    picture = resize(colour, height, width)
    if not show_faces:
        picture = without_faces(picture, pixels)
    if sighting.belt is not None:
        belt = resize(sighting.belt * np.uint8(255), height, width) > 127
        picture[belt] = (picture[belt] + np.array(_BELT_COLOUR)) // 2
    points = {index: _whole(pixels[index]).tolist() for index in np.flatnonzero(found).tolist()}
    for start, end in BONES:
        if start in points and end in points:
            cv2.line(picture, points[start], points[end], _BONE_COLOUR, 1, cv2.LINE_AA)
    for point in points.values():
        cv2.circle(picture, point, 3, _POINT_COLOUR, -1, cv2.LINE_AA)
    return picture


def overlay_jpeg(colour: np.ndarray, sighting: Sighting, *, show_faces: bool) -> bytes:
    return encode_image(overlay(colour, sighting, show_faces=show_faces), ".jpg")


def blurred(picture: np.ndarray) -> np.ndarray:
    height, width = picture.shape[:2]
    cell = max(height, width) / _BLUR_CELLS
    return resize(resize(picture, max(1, round(height / cell)), max(1, round(width / cell))), height, width)


def faceless_region(size: tuple[int, ...], pixels: np.ndarray) -> np.ndarray:
    """The occupant's torso, clear of their face. Anywhere else may be a face that nothing found."""
    face, chest = pixels[FACE][~np.isnan(pixels[FACE, 0])], chest_of(pixels)
    torso = np.zeros(size[:2], np.uint8)
    if len(face) and chest:
        cv2.fillConvexPoly(torso, _whole(chest.pixels(_TORSO)), 1)
        cv2.circle(torso, _whole(face.mean(axis=0)).tolist(), round(_FACE_RADIUS * chest.unit_px), 0, -1)
    return torso


def without_faces(picture: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    return cv2.copyTo(picture, faceless_region(picture.shape, pixels), blurred(picture))


def _whole(pixels: np.ndarray) -> np.ndarray:
    return np.rint(pixels).astype(np.int32)

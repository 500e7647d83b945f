"""One frame as a coloured point cloud, in millimetres in the upright colour camera's frame."""

from pathlib import Path

import numpy as np

from incabin.io.files import write_bytes
from incabin.posture.camera import DepthImage
from incabin.posture.overlay import without_faces
from incabin.posture.sighting import Sighting
from incabin.posture.skeleton import FACE

FACE_RADIUS_MM = 110

_VERTEX = np.dtype([("place", "<f4", 3), ("colour", "u1", 3)])
_PROPERTIES = ("float x", "float y", "float z", "uchar red", "uchar green", "uchar blue")


def write_ply(
    path: Path, colour: np.ndarray, depth: DepthImage, sighting: Sighting, *, show_faces: bool
) -> None:
    points = depth.points_mm(depth.all_pixels())
    kept = ~np.isnan(points[..., 2])
    if not show_faces:
        colour = without_faces(colour, sighting.found_pixels)
        # A face's shape tells who it is too.
        for ray in depth.lens.rays(sighting.pixels[FACE][sighting.found[FACE]]):
            kept &= np.linalg.norm(points - ray * points[..., 2:], axis=-1) > FACE_RADIUS_MM
    vertices = np.empty(kept.sum(), _VERTEX)
    vertices["place"], vertices["colour"] = points[kept], colour[kept]
    header = [
        "ply",
        "format binary_little_endian 1.0",
        "comment millimetres",
        f"element vertex {len(vertices)}",
    ]
    header += [*(f"property {each}" for each in _PROPERTIES), "end_header", ""]
    write_bytes(path, "\n".join(header).encode() + vertices.tobytes())

"""The paper's pipeline: Faster R-CNN, HRNet-W32 and the belt network on every frame, in float32."""

import csv
import sys
from pathlib import Path

import cv2
import numpy as np
import pyrealsense2 as rs
import torch
from torchvision.models.detection import fasterrcnn_resnet50_fpn

from incabin.posture.belt_model import BeltModel
from incabin.posture.keypoint_model import KeypointModel

BOX = np.array([40, 150, 440, 840])
"""The detector's random weights find nobody, so the occupant's box is replayed."""


@torch.inference_mode()
def main(recording: str, frames: str, keypoint_run: str, belt_run: str, out: str) -> None:
    detector = fasterrcnn_resnet50_fpn(weights=None, weights_backbone=None, box_score_thresh=0.9).eval()
    keypoints, belt = KeypointModel.load(keypoint_run), BeltModel.load(belt_run)
    config, pipeline, align = rs.config(), rs.pipeline(), rs.align(rs.stream.color)
    config.enable_device_from_file(recording)
    pipeline.start(config).get_device().as_playback().set_real_time(False)
    with Path(out).open("w", newline="") as file:
        for _ in range(int(frames)):
            pair = align.process(pipeline.wait_for_frames(60_000))
            colour, depth = (
                cv2.rotate(np.asarray(frame.get_data()), cv2.ROTATE_90_CLOCKWISE)
                for frame in (pair.get_color_frame(), pair.get_depth_frame())
            )
            detector([torch.from_numpy(colour).permute(2, 0, 1) / 255])
            (person,), (webbing,) = keypoints.look([colour], [BOX]), belt.look([colour])
            u, v = person.pixels.astype(int).clip(0, np.subtract(depth.shape[::-1], 1)).T
            csv.writer(file).writerow([*u, *v, *depth[v, u], depth[webbing.belt].sum()])
    pipeline.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])

"""The columns of `frames.csv`."""

from incabin.posture.skeleton import KEYPOINTS

Row = dict[str, float | str]

TITLES = {
    "belt_shoulder_distance_mm": "Belt line to shoulder",
    "belt_curve_distance_mm": "Belt curve to shoulder",
    "shoulder_belt_score_mm": "Shoulder belt score",
    "torso_forward_mm": "Torso, forward",
    "torso_inboard_mm": "Torso, inboard",
    "torso_up_mm": "Torso, up",
    "head_forward_mm": "Head, forward",
    "head_inboard_mm": "Head, inboard",
    "head_up_mm": "Head, up",
    "belt_angle_deg": "Belt angle",
    "torso_lean_forward_deg": "Torso lean, forward",
    "torso_lean_inboard_deg": "Torso lean, inboard",
    "hip_forward_mm": "Hips, forward (slouch)",
    "head_to_restraint_mm": "Head to restraint",
    "head_to_fascia_mm": "Head to fascia",
}
MEASUREMENTS = tuple(TITLES)
TORSO_COLUMNS, HEAD_COLUMNS = (
    tuple(f"{part}_{axis}_mm" for axis in ("forward", "inboard", "up")) for part in ("torso", "head")
)
POINT_COLUMNS = tuple(f"{name}_{axis}_mm" for name in KEYPOINTS for axis in "xyz")
KEYPOINT_COLUMNS = tuple(
    f"{name}_{field}" for name in KEYPOINTS for field in ("u", "v", "score", "x_mm", "y_mm", "z_mm")
)
COLUMNS = ("frame", "time_s", "status", "belt_state", "belt_side", *MEASUREMENTS, *KEYPOINT_COLUMNS)

BELT_STATES = ("mid_shoulder", "worn", "neck", "off_shoulder", "under_arm", "lap_only", "none")
POOR_BELT_STATES = BELT_STATES[2:]
STATUSES = ("ok", "no_color", "no_label", "no_occupant", "no_keypoints", "no_depth", "no_belt_line")


def unit_of(measurement: str) -> str:
    return "degrees" if measurement.endswith("_deg") else "mm"

"""What Ma et al. (2023) report on DAD, in percent (Tables 1-4), to stand beside our own results."""

from collections.abc import Mapping

from incabin.activity.layout import DAD_SOURCES

KOPUKLU_AUC_ROC = {"top_depth": 91.3, "top_IR": 88.0, "front_depth": 90.0, "front_IR": 87.0}

METRICS = ("published_auc_roc", "published_map_detection", "published_map_classes")
_ALONE = {
    "top_depth": (92.9, 94.9, 84.3),
    "top_IR": (91.3, 93.5, 83.7),
    "front_depth": (91.7, 94.4, 87.7),
    "front_IR": (90.2, 91.8, 83.7),
}
_BINARY_AUC_ROC = {"top_depth": 90.8, "top_IR": 89.8, "front_depth": 89.9, "front_IR": 88.7}
_SETS = [
    {"top_depth", "top_IR"},
    {"front_depth", "front_IR"},
    {"top_depth", "front_depth"},
    {"top_IR", "front_IR"},
    set(DAD_SOURCES),
]
# For each fusion, a row for each of the metrics, with a column for each of the sets.
_FUSED = {
    "decision": ((91.7, 92.0, 96.1, 93.1, 96.6), (None,) * 5, (84.5, 87.9, 90.7, 88.4, 90.9)),
    "sum": ((91.7, 92.7, 94.8, 94.5, 96.3), (94.2, 93.2, 96.8, 96.0, 96.8), (85.0, 87.7, 90.1, 89.9, 90.8)),
    "conv": ((92.2, 92.9, 95.8, 94.6, 96.2), (94.3, 94.1, 97.4, 96.1, 97.5), (85.4, 88.1, 90.4, 90.2, 91.2)),
    "se": ((92.3, 92.9, 95.9, 94.9, 96.4), (94.3, 94.5, 97.4, 96.5, 97.6), (85.4, 88.2, 90.5, 90.2, 91.4)),
    "aff": ((92.5, 93.1, 96.4, 95.0, 96.7), (94.7, 94.7, 97.6, 96.6, 97.4), (85.4, 88.5, 90.6, 90.4, 91.5)),
    "mhsa": ((92.9, 93.1, 96.7, 95.7, 97.0), (95.2, 94.9, 97.7, 97.1, 97.8), (85.7, 88.7, 90.9, 90.6, 91.6)),
}
_TWO_STEP_MAP_CLASSES = {"sum": 91.4, "conv": 91.1, "se": 91.6, "aff": 91.6, "mhsa": 90.9}


def figure(metric: str, settings: Mapping[str, object]) -> float | None:
    """The paper's figure for a sweep's `sources` (joined by +), `fusion`, `fusion_steps` and `binary`."""
    if metric not in METRICS or settings.keys() - {"sources", "fusion", "fusion_steps", "binary"}:
        return None
    names, fusion = str(settings.get("sources", "+".join(DAD_SOURCES))), str(settings.get("fusion", "mhsa"))
    sources, row = set(names.split("+")), METRICS.index(metric)
    if settings.get("binary"):
        return _BINARY_AUC_ROC.get(names) if row == 0 else None
    if settings.get("fusion_steps") == 2:
        return _TWO_STEP_MAP_CLASSES.get(fusion) if row == 2 and sources == _SETS[-1] else None
    if names in _ALONE:
        return _ALONE[names][row]
    return _FUSED[fusion][row][_SETS.index(sources)] if sources in _SETS else None

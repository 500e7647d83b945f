"""SuMoCo's losses. A sample labelled `UNLABELLED` takes no part in them."""

import torch
import torch.nn.functional as F
from torch import Tensor

UNLABELLED = -100
_EXCLUDED = -1e4  # Finite, so that a row with nothing left gives no NaN gradient.


def supcon_loss(
    queries: Tensor, labels: Tensor, keys: Tensor, key_labels: Tensor, temperature: float
) -> Tensor:
    """SupCon: each query against every other query and every key, averaged over its positives."""
    others, other_labels = torch.cat([queries, keys]), torch.cat([labels, key_labels])
    similarity, positive, negative = _pairs(queries, labels, others, other_labels, temperature)
    positive = positive & ~torch.eye(*positive.shape, dtype=torch.bool, device=positive.device)
    log_share = similarity - _log_sum_exp(similarity, positive | negative)
    per_query = -(log_share * positive).sum(dim=1) / positive.sum(dim=1).clamp(min=1)
    return per_query.sum() / positive.any(dim=1).sum().clamp(min=1)


def eq10_loss(
    queries: Tensor, labels: Tensor, keys: Tensor, key_labels: Tensor, temperature: float
) -> Tensor:
    """The paper's Eq. 10: a sum over queries and positive keys, with only negatives in the denominator."""
    similarity, positive, negative = _pairs(queries, labels, keys, key_labels, temperature)
    log_ratio = similarity - _log_sum_exp(similarity, negative)
    return -(log_ratio * (positive & negative.any(dim=1, keepdim=True))).sum()


CONTRASTIVE_LOSSES = {"supcon": supcon_loss, "eq10": eq10_loss}


def _pairs(
    queries: Tensor, labels: Tensor, keys: Tensor, key_labels: Tensor, temperature: float
) -> tuple[Tensor, Tensor, Tensor]:
    with torch.autocast(queries.device.type, enabled=False):
        similarity = queries @ keys.T / temperature
    labelled = (labels != UNLABELLED)[:, None] & (key_labels != UNLABELLED)
    same = labels[:, None] == key_labels
    return similarity, labelled & same, labelled & ~same


def _log_sum_exp(similarity: Tensor, included: Tensor) -> Tensor:
    return similarity.masked_fill(~included, _EXCLUDED).logsumexp(dim=1, keepdim=True)


def focal_loss(logits: Tensor, labels: Tensor, gamma: float, smoothing: float = 0) -> Tensor:
    """With `gamma` 0 and two classes, this is binary cross-entropy."""
    surprise = F.cross_entropy(
        logits, labels, ignore_index=UNLABELLED, reduction="none", label_smoothing=smoothing
    )
    doubt = -torch.expm1(-surprise).clamp(max=-1e-12)  # At 0, a gamma below 1 has no gradient.
    return (doubt**gamma * surprise).sum() / (labels != UNLABELLED).sum().clamp(min=1)

"""Each loss against its equation, worked in plain loops."""

from math import exp, log

import pytest
import torch
import torch.nn.functional as F

from incabin.activity.losses import UNLABELLED, eq10_loss, focal_loss, supcon_loss
from incabin.activity.queue import LabelledQueue

TAU = 0.07
VECTORS = F.normalize(torch.randn(12, 5, generator=torch.Generator().manual_seed(0)), dim=1)
QUERIES, KEYS = VECTORS[:5], VECTORS[5:]
LABELS, KEY_LABELS = [0, 1, 0, 3, UNLABELLED], [0, 1, 1, 2, 0, UNLABELLED, UNLABELLED]


def affinity(a, b):
    return exp(float(a @ b) / TAU)


def test_supcon():
    everyone = [
        (v, label) for v, label in zip(VECTORS, LABELS + KEY_LABELS, strict=True) if label != UNLABELLED
    ]
    terms = []
    for i, (query, label) in enumerate(everyone[:4]):
        others = everyone[:i] + everyone[i + 1 :]
        total = sum(affinity(query, other) for other, _ in others)
        if logs := [log(affinity(query, other) / total) for other, theirs in others if theirs == label]:
            terms.append(-sum(logs) / len(logs))
    loss = supcon_loss(QUERIES, torch.tensor(LABELS), KEYS, torch.tensor(KEY_LABELS), TAU)
    assert loss.item() == pytest.approx(sum(terms) / len(terms), rel=1e-5)


def test_eq10():
    keys = list(zip(KEYS[:5], KEY_LABELS[:5], strict=True))
    expected = 0
    for query, label in zip(QUERIES[:4], LABELS[:4], strict=True):
        negatives = sum(affinity(query, key) for key, theirs in keys if theirs != label)
        expected -= sum(log(affinity(query, key) / negatives) for key, theirs in keys if theirs == label)
    loss = eq10_loss(QUERIES, torch.tensor(LABELS), KEYS, torch.tensor(KEY_LABELS), TAU)
    assert loss.item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("loss", [supcon_loss, eq10_loss])
def test_an_empty_queue_gives_no_nan(loss):
    queries = QUERIES[:1].clone().requires_grad_()
    value = loss(queries, torch.tensor([0]), KEYS, torch.full((7,), UNLABELLED), TAU)
    value.backward()
    assert value == 0
    assert not queries.grad.any()


def test_focal():
    chances = [
        exp(row[label]) / sum(map(exp, row))
        for row, label in zip(QUERIES[:4].tolist(), LABELS[:4], strict=True)
    ]
    expected = sum(-((1 - p) ** 2) * log(p) for p in chances) / 4
    assert focal_loss(QUERIES, torch.tensor(LABELS), 2).item() == pytest.approx(expected, rel=1e-5)


def test_the_binary_loss_is_bce():
    labels = torch.tensor([0, 1, 1, 0, 1])
    expected = F.binary_cross_entropy_with_logits(QUERIES[:, 1] - QUERIES[:, 0], labels.float())
    torch.testing.assert_close(focal_loss(QUERIES[:, :2], labels, 0), expected)


def test_the_queue_starts_empty_keeps_the_newest_and_is_saved():
    queue = LabelledQueue(5, 1, 2)
    assert (queue.labels == UNLABELLED).all()
    for labels in torch.arange(6).view(2, 3, 1):
        queue.push(labels[..., None].expand(3, 1, 2).float(), labels)
    saved = queue.state_dict()
    assert saved["labels"].flatten().tolist() == saved["keys"][:, 0, 0].tolist() == [3, 4, 5, 0, 1]

"""The paper's recipe as a plain loop in eager float32: python -m … DATA BATCH_SIZE STEPS"""

import sys
from pathlib import Path

import numpy as np
import torch
from lightning.pytorch.utilities import move_data_to_device
from torch.utils.data import DataLoader

from benchmarks.baselines.loading import plain_batch
from callbacks.moving_averages import follow
from datamodules.activity import ActivityData
from datamodules.clip_batches import TrainingClips
from incabin.activity.losses import focal_loss, supcon_loss
from incabin.activity.network import EMBEDDING_WIDTH, ActivityModel
from incabin.activity.queue import LabelledQueue
from incabin.activity.spec import ActivitySpec
from incabin.runtime.machine import best_device, loader_workers
from lightning_modules.activity import PAPER_MOMENTUM, PAPER_QUEUE_SIZE, SuMoCo


def main(root: str, batch_size: str, steps: str) -> None:
    data, device = ActivityData(Path(root)), best_device()
    data.read_training_data()
    clips = TrainingClips.of(data.training, data.inputs, data.augmentation)
    model = ActivityModel(ActivitySpec(SuMoCo().architecture, data.inputs)).to(device)
    key_encoder, queue = (
        model.encoder.copy_for_keys(),
        LabelledQueue(PAPER_QUEUE_SIZE, 1, EMBEDDING_WIDTH).to(device),
    )
    optimizer = torch.optim.Adam(model.parameters(), 1e-3, weight_decay=1e-3)
    draws = np.random.default_rng(0).integers(len(clips.labels), size=(int(steps), int(batch_size)))
    loader = DataLoader(
        draws, None, num_workers=loader_workers(device), collate_fn=lambda items: plain_batch(clips, items)
    )
    for batch in loader:
        queries, keys, labels, *_ = move_data_to_device(batch, device)
        fused, embeddings = model.encoder(queries)
        queue.push(key_encoder(keys)[1], labels[:, None])
        loss = supcon_loss(embeddings[:, 0], labels, queue.keys[:, 0], queue.labels[:, 0], 0.07)
        loss += focal_loss(model.classifier(fused.vectors.detach())[:, 0], labels, 2)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        follow(key_encoder, model.encoder, PAPER_MOMENTUM)
        print(loss.item())


if __name__ == "__main__":
    main(*sys.argv[1:])

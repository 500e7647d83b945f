import torch
from lightning import Callback


class QueueSpy(Callback):
    """Saves each process's own queue right after a step, with the labels of its part of the batch."""

    def on_train_batch_end(self, trainer, pl_module, outputs, batch, batch_idx):
        seen = {"queue": dict(pl_module.queue.state_dict()), "labels": batch.labels.tolist()}
        torch.save(seen, f"rank{trainer.global_rank}.pt")

"""`test` with all sources only, and no subset of them."""

import sys
from dataclasses import replace

from callbacks.activity_scores import ActivityScores
from experiments import training
from experiments.activity.pipeline import PIPELINE

training.main(replace(PIPELINE, callbacks=lambda out: [ActivityScores(out)]), "test", sys.argv[1:])

# make ablation-mask-ratio, or: wandb sweep THIS_FILE
# The data and the preset come from INCABIN_DATA and INCABIN_PRESET.
name: ablation-mask-ratio
description: >-
  Fig. 5. MHSA is trained with a share of its patches masked, and tested with sources lost.
method: grid
metric: {name: auc_roc_lost_3, goal: maximize}
command: ["${env}", "${interpreter}", -m, experiments.activity, trial, "${args}"]
parameters:
  model.mask_ratio:
    values: [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
  seed_everything:
    values: [0]

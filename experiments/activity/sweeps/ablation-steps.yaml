# make ablation-steps, or: wandb sweep THIS_FILE
# The data and the preset come from INCABIN_DATA and INCABIN_PRESET.
name: ablation-steps
description: >-
  Table 4. All sources fused at once, against each view first and then the views.
method: grid
metric: {name: published_map_classes, goal: maximize}
command: ["${env}", "${interpreter}", -m, experiments.activity, trial, "${args}"]
parameters:
  model.fusion:
    values: [sum, conv, se, aff, mhsa]
  model.fusion_steps:
    values: [1, 2]
  seed_everything:
    values: [0]

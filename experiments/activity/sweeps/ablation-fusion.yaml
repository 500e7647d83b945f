# make ablation-fusion, or: wandb sweep THIS_FILE
# The data and the preset come from INCABIN_DATA and INCABIN_PRESET.
name: ablation-fusion
description: >-
  Tables 1 and 3. Each way to fuse, on each set of several sources.
method: grid
metric: {name: published_auc_roc, goal: maximize}
command: ["${env}", "${interpreter}", -m, experiments.activity, trial, "${args}"]
parameters:
  model.fusion:
    values: [decision, sum, conv, se, aff, mhsa]
  data.sources:
    values:
      - [top_depth, top_IR]
      - [front_depth, front_IR]
      - [top_depth, front_depth]
      - [top_IR, front_IR]
      - [top_depth, top_IR, front_depth, front_IR]
  seed_everything:
    values: [0]

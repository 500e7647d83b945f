# Ma et al. (2023), with the settings of their released code. docs/activity-paper.md says where we differ.
# It is meant for DAD and a GPU.
model:
  backbone: r3d_18
  weights: kinetics400
  shared_backbone: false
  width: 512
  fusion: mhsa
  mask_ratio: 0
  dropout: 0.5
  queue_size: 16384
  momentum: 0.999
  learning_rate: 1.0e-3
  weight_decay: 1.0e-3
  restart_epochs: 5
data:
  size: [112, 112]
  frame_step: 2 # Every other frame is dropped,
  frames: 8     # and a clip is 8 of the next 32.
  stride: 4
  batch_size: 32
  normal_share: 0.5
trainer:
  max_epochs: 50

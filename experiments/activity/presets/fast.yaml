# One light 2D backbone for all sources, which embeds each frame on its own. It trains on a CPU.
model:
  backbone: mobilenetv3_large_100
  weights: imagenet
  shared_backbone: true
  backbone_stride: 32
  members: 4
  grid: 3
  width: 128
  fusion: mhsa
  mask_ratio: 0.2
  source_mask_ratio: 0.4
  dropout: 0
  temperature: 0.1
  queue_size: null # Scaled to the run's length.
  momentum: 0
  classifier_weight: 1
  source_weight: 1
  source_vote: 0.5
  focal_gamma: 0
  label_smoothing: 0.1
  learning_rate: 4.0e-3
  classifier_rate_factor: 1
  weight_decay: 0.05
  decoupled_weight_decay: true
  restart_epochs: null
  warmup_share: 0.05
  averaged_share: 0.15
data:
  size: [144, 192]
  frame_step: 1
  frames: 12
  stride: 4 # It divides the 8 frames between decisions, so each decision embeds only two new frames.
  batch_size: 24
  normal_share: null # As in the data.
  least_epoch_clips: 12000
  validate_every: 8
  augmentation:
    probability: 0.95
    shortest_stride: 3
    squeeze: 0.4
    frames: 1
    splice: 0.7
    smallest_crop: 0.9 # What tells two activities apart is often at the edge of the picture.
    shift: 0.05
    jitter: 0.3
    tint: 0.2
    grey: 0.2
    blur_px: 0
    salt_and_pepper: 0
trainer:
  max_epochs: 2

# Hartleitner et al. (2022), who follow HRNet's own training. It is meant for a GPU.
task: keypoints
model:
  network: hrnet_w32 # or hrnet_w48, or an mmpose config such as rtmpose-m_8xb256-420e_coco-256x192
  weights: coco
  size: [384, 288]
  flip_test: true
  learning_rate: 1.0e-3
  detector: # For test. Training and validation use the labelled boxes.
    network: fasterrcnn_resnet50_fpn
    weights: coco
    least_score: 0.9
    least_width_px: 150
data:
  batch_size: 24
  augmentation:
    flip: true
    rotation_deg: 45
    zoom: 0.35
    half_body: 0.3
trainer:
  max_epochs: 210
  check_val_every_n_epoch: 5

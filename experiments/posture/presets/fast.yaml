# One MobileNetV3 and a light decoder for the belt, the keypoints and occupancy. It trains on a CPU.
task: occupant
model:
  encoder: mobilenetv3_large_100
  weights: imagenet
  decoder_width: 64
  input_pixels: 61440 # 320x192 for a RealSense's 848x480.
data:
  batch_size: 6
  least_epoch_images: 48
  augmentation:
    flip: true
    rotation_deg: 6
    zoom: 0.15
    stretch: 0.08
    shift: 0.07
    light: 0.25
    light_chance: 0.6
    recolour: 0.6
    shade: 0.6
    camouflage: 0.4
    smudge: 0.4
trainer:
  max_epochs: 60

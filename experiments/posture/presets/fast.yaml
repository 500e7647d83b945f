# One ResNet-18 feature pyramid for the belt, the keypoints and occupancy. It trains on a CPU.
model:
  encoder: resnet18
  weights: imagenet
  decoder_width: 64
data:
  input_pixels: 114688 # 448x256 for a RealSense's 848x480.
  batch_size: 4
  least_epoch_images: 32
trainer:
  max_epochs: 25

# The size of the challenge's baseline, for GPUs. No corpus was at hand to tune its schedule on.
model:
  encoder: {front_channels: 256, width: 256, layers: 16, heads: 4, feed_forward: 1024, gating_units: 1024, kernel: 31}
  decoder: {layers: 6, feed_forward: 2048}
  ctc_weight: 0.3
training:
  epochs: 30
  batch_seconds: 300
  batches_per_update: 4
  learning_rate: 0.001
  average_epochs: 3
  loader_workers: 4

model:
  subtract_clip_mean: true
  encoder: {front_channels: 32, width: 96, layers: 3, heads: 2, feed_forward: 192, gating_units: 256, kernel: 15, dropout: 0.0}
  decoder: {layers: 1, feed_forward: 192, dropout: 0.0}
  ctc_weight: 0.6
  spec_augment: {frequency_masks: 2, frequency_width: 12, time_masks_per_second: 1.0, time_width: 10}
training:
  epochs: 8
  batch_seconds: 40
  learning_rate: 0.003

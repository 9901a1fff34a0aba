# 0.7 million parameters: enough for synthetic speech.
model:
  subtract_clip_mean: true
  encoder: {front_channels: 32, width: 96, layers: 3, heads: 2, feed_forward: 192, gating_units: 256, kernel: 7, dropout: 0}
  decoder: {layers: 1, feed_forward: 192, dropout: 0}
  ctc_weight: 0.7
  spec_augment: {frequency_masks: 2, frequency_width: 15, time_masks_per_second: 1.0, time_width: 6}
training:
  epochs: 8
  batch_seconds: 20
  batches_per_update: 2
  learning_rate: 0.003
  weight_decay: 0.1

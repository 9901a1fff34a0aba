# 0.8 million parameters: for about an hour of speech with a small vocabulary, in minutes on two cores.
# On so little text the decoder learns sentences by heart, so CTC carries most of the loss.
model:
  subtract_clip_mean: true
  encoder: {backbone: conformer, front_channels: 16, width: 96, layers: 4, heads: 2, feed_forward: 192, gating_units: 256, kernel: 7}
  decoder: {layers: 1, feed_forward: 96, dropout: 0.2}
  transducer: {width: 96, dropout: 0.3}
  ctc_weight: 0.85
  spec_augment: {frequency_masks: 0, time_masks_per_second: 0, frequency_warp: 0.15, time_warp: 0.2}
training:
  epochs: 70
  batch_seconds: 15
  batches_per_update: 2
  learning_rate: 0.0035
  weight_decay: 0.15
most_hours: 45

# 1.5 million parameters: for about an hour of speech with a small vocabulary, in minutes on two cores.
# On so little text the decoder learns sentences by heart, so CTC carries most of the loss.
model:
  subtract_clip_mean: true
  encoder: {front_channels: 32, width: 128, layers: 4, heads: 4, feed_forward: 256, gating_units: 384, kernel: 7}
  decoder: {layers: 1, feed_forward: 128, dropout: 0.2}
  ctc_weight: 0.85
  spec_augment: {frequency_masks: 3, frequency_width: 18, time_masks_per_second: 2.0, time_width: 6}
training:
  epochs: 4
  batch_seconds: 36
  learning_rate: 0.002
  weight_decay: 0.15

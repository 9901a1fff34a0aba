model:
  units: words
  subtract_clip_mean: false
  ssl:
    model: ''
    layers: 0
    frozen: true
  encoder:
    front: conv2d
    backbone: ebranchformer
    front_channels: 8
    width: 32
    layers: 1
    heads: 2
    feed_forward: 32
    gating_units: 32
    kernel: 7
    dropout: 0.0
    chunk: 0
    causal: false
  accent:
    enabled: false
    layer: 0
    layers: 1
    weight: 0.3
    contrast_weight: 0.02
  decoder:
    layers: 1
    feed_forward: 32
    dropout: 0.0
  transducer:
    width: 16
    context: 2
    dropout: 0.0
    prune_range: 5
    lm_only_scale: 0.25
    warmup: 0.1
    loss: auto
  ctc_weight: 0.5
  transducer_weight: 0.3
  label_smoothing: 0.1
  spec_augment:
    frequency_masks: 0
    frequency_width: 20
    time_masks_per_second: 0.0
    time_width: 15
    frequency_warp: 0.0
    time_warp: 0.0
training:
  seed: 0
  epochs: 14
  batch_seconds: 10.0
  batches_per_update: 1
  learning_rate: 0.01
  warmup: 0.1
  schedule: linear
  weight_decay: 0.01
  gradient_clip: 5.0
  precision: auto
  average_epochs: 1
  frozen: []
  loader_workers: 0
most_hours: 0.0
longest_turn: 30.0

model:
  units: pieces
  pieces: 20
  languages: decoders
  subtract_clip_mean: false
  ssl:
    model: ''
    layers: 0
    frozen: true
  stored_ssl: false
  encoder:
    front: vgg
    backbone: blstm
    front_channels: 4
    width: 16
    layers: 1
    heads: 2
    feed_forward: 16
    gating_units: 16
    kernel: 3
    dropout: 0.0
    chunk: 0
    causal: false
  accent:
    enabled: false
    layer: 0
    layers: 1
    weight: 0.3
    contrast_weight: 0.02
  anchor:
    width: 0
    layers: 3
    embedding: 64
    bias: false
    gate: false
    contrast_weight: 1.0
    objective: none
    objective_weight: 0.1
  decoder:
    kind: lstm
    layers: 1
    feed_forward: 2048
    dropout: 0.1
  transducer:
    width: 512
    context: 2
    dropout: 0.0
    prune_range: 5
    lm_only_scale: 0.25
    warmup: 0.1
    loss: auto
  ctc_weight: 0.6
  transducer_weight: 0.0
  label_smoothing: 0.1
  spec_augment:
    frequency_masks: 0
    frequency_width: 20
    time_masks_per_second: 0.0
    time_width: 15
    frequency_warp: 0.0
    time_warp: 0.0
  mixing:
    share: 0.0
    snr_db:
    - -5.0
    - 15.0
    gain_db: 6.0
    colour_db: 1.0
    anchor: start
    anchor_seconds: 2.0
    noisy_anchor: 0.0
training:
  seed: 0
  epochs: 20
  batch_seconds: 8.0
  batches_per_update: 1
  learning_rate: 0.012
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

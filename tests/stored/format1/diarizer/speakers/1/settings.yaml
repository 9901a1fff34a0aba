model: ivector
features:
  kind: mfcc
  window: hamming
  coefficients: 24
  deltas: false
  subtract_mean: true
  stored: false
ssl:
  model: ''
  layers: 0
  frozen: true
ivector:
  gaussians: 4
  full_covariance: true
  dimensions: 8
  sample_frames: 500000
  ubm_iterations: 1
  iterations: 2
  seed: 0
network:
  channels: 512
  pooled_channels: 1536
  embedding: 192
  stride: 1
  attention_convolution: false
  margin: 0.2
  scale: 32.0
augment:
  speeds:
  - 1.0
  distortion:
    reverberation: 0.0
    colour: 0.0
    noise: 0.0
    snr_db:
    - 5.0
    - 20.0
    noise_folders: []
    response_folders: []
  copies: 0
  spec_augment:
    frequency_masks: 0
    frequency_width: 20
    time_masks_per_second: 0
    time_width: 15
    frequency_warp: 0.0
    time_warp: 0.0
crop_seconds: 2.0
training:
  seed: 0
  epochs: 40
  batch_seconds: 200.0
  batches_per_update: 1
  learning_rate: 0.001
  warmup: 0.1
  schedule: one-cycle
  weight_decay: 0.01
  gradient_clip: 5.0
  precision: auto
  average_epochs: 1
  frozen: []
  loader_workers: 0
backend:
  scoring: plda
  lda: 5
  smoothing: 0.0
  between_floor: 0.0
  cohort: 3000
longest_clips: 100000

inputs:
- fmllr
- logmel
network:
  kind: dnn
  width: 16
  layers: 2
  taps: 3
  spacing: 1
  channels:
  - 32
  - 64
  - 64
  kernel: 3
  dropout: 0.1
noise: 0.0
chunk_seconds: 0.5
training:
  seed: 0
  epochs: 4
  batch_seconds: 4.0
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

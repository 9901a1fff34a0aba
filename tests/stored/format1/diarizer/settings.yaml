width: 16
dropout: 0.1
voice_dropout: 0.3
crop_seconds: 6.0
batch_crops: 4
training:
  seed: 0
  epochs: 120
  batch_seconds: 200.0
  batches_per_update: 1
  learning_rate: 0.02
  warmup: 0.1
  schedule: linear
  weight_decay: 0.01
  gradient_clip: 5.0
  precision: float32
  average_epochs: 1
  frozen: []
  loader_workers: 0
first_pass:
  method: auto
  speakers: null
  device: cpu
  same_place: 0.4
  same_cepstra: 1.4
  same_voice: 0.5
  clustering:
    smoothing: 0.18
    onset: 0.01
    offset: 0.0015
    rival: 0.15
    shortest_pause: 0.6
    shortest_turn: 0.2
    margin: 0.1
  ts_vad:
    smoothing: 0.0
    onset: 0.6
    offset: 0.45
    rival: 0.0
    shortest_pause: 0.5
    shortest_turn: 0.2
    margin: 0.0
  passes: 2
  enrol_from: microphone
  enrol_seconds: 8.0

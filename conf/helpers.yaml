# The speaker models and the diarizer of every recipe file, wherever it does not set them. They take a minute or two.
accent_speaker:
  features: {window: povey, stored: true}
  network: {channels: 32, pooled_channels: 64, embedding: 32, stride: 4}
  crop_seconds: 1.5
  training: {epochs: 4, batch_seconds: 48, learning_rate: 0.006}
tiny_ssl:
  crop_seconds: 1.5
  training: {epochs: 2, batch_seconds: 24, learning_rate: 0.003}
ivector:
  model: ivector
  features: {kind: mfcc, coefficients: 20, deltas: true}
  ivector: {gaussians: 16, full_covariance: false, dimensions: 40, ubm_iterations: 1, iterations: 3}
  backend: &backend {scoring: plda, lda: 24, smoothing: 0.3}
xvector:
  model: xvector
  features: {kind: ssl, stored: true}
  network: {channels: 64, pooled_channels: 128, embedding: 64, stride: 2}
  crop_seconds: 1.5
  training: {epochs: 4, batch_seconds: 48, learning_rate: 0.004}
  backend: *backend
ts_vad:
  width: 48
  batch_crops: 8
  voice_dropout: 0.8  # a few dozen voices are soon learned by heart
  training: {epochs: 12, learning_rate: 0.004}

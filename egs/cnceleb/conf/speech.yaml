# run.sh --speech DIR: sized for a few hours of speech by some sixty training speakers, on two cores.
# The recordings stay as they are, and each trial is one utterance against another.
corpus:
  distortion: {reverberation: 0, colour: 0, noise: 0}
  enrolments: 4
  enrolment_utterances: 1
ivector:
  model: ivector
  features: {kind: mfcc, coefficients: 24, deltas: true}
  ivector: {gaussians: 32, dimensions: 100, ubm_iterations: 2}
  backend: &plda {scoring: plda, smoothing: 0.3}
xvector:
  model: xvector
  features: {kind: mfcc, coefficients: 30}
  network: {channels: 128, pooled_channels: 256, embedding: 128, stride: 2}
  augment: {copies: 1, speeds: [0.9, 1.0, 1.1], distortion: {reverberation: 0.4, noise: 0.8, snr_db: [10, 25]}}
  crop_seconds: 1.5
  training: {epochs: 5, batch_seconds: 48, learning_rate: 0.004, weight_decay: 0.1}
  backend: *plda
ecapa_fbank: &ecapa
  features: {subtract_mean: false}  # halves the dev EER where a speaker keeps one device; set it true where they do not
  network: {channels: 96, pooled_channels: 192, embedding: 128, stride: 3}
  augment:
    speeds: [0.9, 1.0, 1.1]
    distortion: {reverberation: 0.1, noise: 0.2, snr_db: [10, 25]}
    spec_augment: {frequency_masks: 1, frequency_width: 8}
  training: {epochs: 12, batch_seconds: 64, learning_rate: 0.005, weight_decay: 0.1, average_epochs: 2}
ecapa_pcen: {base: *ecapa, features: {kind: pcen}}
ecapa_attconv: {base: *ecapa, network: {attention_convolution: true}}
ecapa_ssl:
  base: *ecapa
  features: {kind: ssl, stored: true}
  ssl: {model: facebook/wav2vec2-base-960h, layers: 2}
  network: {stride: 2}
  augment: {speeds: [1.0]}
  training: {epochs: 10}

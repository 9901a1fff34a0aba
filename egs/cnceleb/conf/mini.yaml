# run.sh: synthetic voices, each recording with its own room, microphone and noise. Every system learns in minutes.
base: speech.yaml
speech: {speakers: 54, utterances: 10}
corpus:
  distortion: {reverberation: 0.5, colour: 0.8, noise: 0.8}
  enrolments: 1
  enrolment_utterances: 3
tiny_ssl:
  crop_seconds: 1.5
  training: {epochs: 6, batch_seconds: 24, learning_rate: 0.003}
ivector: {ivector: {gaussians: 16, dimensions: 50}}
xvector: {network: {channels: 64}, training: {epochs: 5}}
ecapa_fbank: &ecapa
  features: {subtract_mean: true}
  network: {channels: 64, pooled_channels: 128}
  crop_seconds: 1.5
  augment: {speeds: [1.0], distortion: {reverberation: 0.2, colour: 0.5, noise: 0.5}}
  training: {epochs: 24, batch_seconds: 24}
ecapa_pcen: *ecapa
ecapa_attconv: *ecapa
ecapa_ssl: {base: *ecapa, ssl: {model: ""}}

# run.sh --corpus DIR: the paper's sizes, for GPUs. No corpus was at hand to tune the schedules on.
reader: {dev_speakers: 0.02}
ivector:
  model: ivector
  features: {kind: mfcc, coefficients: 24, deltas: true}
  backend: {scoring: plda}
xvector:
  model: xvector
  features: {kind: mfcc, coefficients: 30}
  network: {channels: 512, pooled_channels: 1500, embedding: 512}
  augment:
    copies: 1
    distortion: &distortion
      reverberation: 0.4
      noise: 0.6
      snr_db: [0, 15]
      noise_folders: []  # such as [/corpora/musan/noise, /corpora/musan/music]; without any, noise is synthetic
      response_folders: []  # such as [/corpora/RIRS_NOISES/simulated_rirs]
  training: {epochs: 6, batch_seconds: 256, learning_rate: 0.002, loader_workers: 4}
  backend: {scoring: plda}
ecapa_fbank: &ecapa
  augment:
    speeds: [0.9, 1.0, 1.1]
    distortion: *distortion
    spec_augment: {frequency_masks: 1, frequency_width: 8, time_masks_per_second: 0.5, time_width: 10}
  training: {epochs: 30, batch_seconds: 512, learning_rate: 0.002, average_epochs: 3, loader_workers: 12}
ecapa_pcen: {base: *ecapa, features: {kind: pcen}}
ecapa_attconv: {base: *ecapa, network: {attention_convolution: true}}
ecapa_ssl:
  base: *ecapa
  features: {kind: ssl}
  ssl: {model: microsoft/wavlm-base-plus}
  training: {epochs: 10, average_epochs: 1}

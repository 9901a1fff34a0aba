# ./run.sh --corpus DIR: ICMC-ASR or AISHELL-5.
features:
  speeds: [0.9, 1.0, 1.1]
noise: {copies: 4}
asr: asr/full.yaml
unlabelled:  # folders, all optional
  alimeeting: ""
  aishell4: ""
  aidatatang: ""
  magicdata: ""
  kespeech: ""
  wenetspeech: ""
  speaker3d: ""
  audio: ""
adaptive_ssl: {model: microsoft/wavlm-base-plus, training: {loader_workers: 8}}
pseudo: pseudo/full.yaml
accent_speaker:
  features: {stored: false}
  network: {channels: 512, pooled_channels: 1536, embedding: 192, stride: 1}
  augment: {speeds: [0.9, 1.0, 1.1]}
  training: &speakers {epochs: 10, batch_seconds: 256, learning_rate: 0.002, loader_workers: 8}
M1: asr/full_m1.yaml
M2: asr/full_m2.yaml
M3: asr/full_m3.yaml
M4: asr/full_m4.yaml
M5: asr/full_m5.yaml
transducer: asr/full_transducer.yaml
ivector:
  ivector: {gaussians: 512, dimensions: 100, ubm_iterations: 4, iterations: 5}
  backend: {lda: 100}
xvector:
  features: {stored: false}
  ssl: {model: microsoft/wavlm-base-plus}
  network: {channels: 512, pooled_channels: 1500, embedding: 256, stride: 1}
  training: *speakers
  backend: {lda: 100}
ts_vad: {width: 256, voice_dropout: 0.3, batch_crops: 32, training: {epochs: 20, learning_rate: 0.001, loader_workers: 4}}
decode:
  beam: 10

# ./run.sh: a small synthetic Mandarin corpus, on which every stage runs and learns in minutes.
speech:
  speakers: 54
  utterances: 16
corpus:
  train: &scenes
    - {name: usual, talkers: 2, overlap: 0.2, snr_db: 15, music: 0.2}
    - {name: hard, talkers: 4, overlap: 0.45, snr_db: 10, music: 0.2}
  test: *scenes
asr: asr/mini.yaml
M1: &later {base: asr/mini.yaml, model: {encoder: {backbone: conformer}, accent: {enabled: true}}, training: {epochs: 4, batches_per_update: 1}}
M2: {base: *later, model: {encoder: {backbone: ebranchformer}}, training: {epochs: 2, learning_rate: 0.002}}
M3: {base: *later, model: {encoder: {backbone: ebranchformer, front: vgg, front_channels: 8}}, training: {epochs: 3}}
M4: {base: *later, model: {encoder: {front: gated}}, training: {epochs: 2, learning_rate: 0.002}}
M5: {base: *later, model: {encoder: {backbone: ebranchformer, front: gated}}, training: {epochs: 2, learning_rate: 0.002}}
transducer: {base: asr/mini.yaml, model: {ctc_weight: 0.3, transducer_weight: 0.7, transducer: {width: 96}}, training: {epochs: 2, batches_per_update: 1}}
noise: {snr_db: [5, 15]}
pseudo:
  filter: {agreement: 0}  # the tiny SSL model is too weak to be a judge
  ssl:
    first: {base: *later, model: {stored_ssl: true, ctc_weight: 1.0, accent: {enabled: false}}, training: {epochs: 1}}
    later: &round {training: {epochs: 1, batch_seconds: 20, learning_rate: 0.001, weight_decay: 0.1}}
  fbank:
    first: {base: asr/mini.yaml, model: {ctc_weight: 1.0}, training: {epochs: 1, batches_per_update: 1, learning_rate: 0.001}}
    later: *round

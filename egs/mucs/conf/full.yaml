# run.sh --corpus DIR: MUCS at the paper's sizes, for GPUs. The corpus was not at hand to tune the schedules on.
features: {speeds: [0.9, 1.0, 1.1]}
channel: {copies: 1}
B0: &B0
  model:
    units: letters
    languages: implicit
    encoder: {front: vgg, backbone: blstm, front_channels: 128, width: 1024, layers: 6}
    decoder: {kind: lstm, layers: 2}
    ctc_weight: 0.5
  training: &training {epochs: 20, batch_seconds: 200, batches_per_update: 2, average_epochs: 3, loader_workers: 4}
B1_frozen: &frozen {base: *B0, model: {languages: decoders}, training: {epochs: 3, batches_per_update: 6, frozen: [encoder]}}
B1: {base: *frozen, training: {epochs: 6, learning_rate: 0.0003, frozen: []}}
C0: &C0 {base: *B0, model: {languages: token}, training: {epochs: 8}}
C1: *C0
L0: {base: *B0, model: {languages: classifier}, training: {epochs: 1, frozen: [encoder, heads]}}
denoised: &remedy {training: {base: *training, epochs: 6}}
augmented: *remedy
lstm: {width: 650, layers: 2, batch_tokens: 4000, training: {epochs: 20, learning_rate: 0.001}}
decode: {beam: 60, ctc_weight: 0.4, lm_weight: 0.6}
gmm: {monophone_gaussians: 4000, pdfs: 6000, gaussians: 60000}
tdnn: &tdnn {inputs: [logmel], network: {kind: tdnn, width: 768, layers: 7, taps: 5}, chunk_seconds: 1.5, training: {epochs: 6, batch_seconds: 128, loader_workers: 4}}
tdnn_lstm: {base: *tdnn, network: {kind: tdnn-lstm}}
tdnn_f: {base: *tdnn, network: {kind: tdnn-f, width: 1024, layers: 12}}

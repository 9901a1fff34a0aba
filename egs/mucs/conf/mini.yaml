# run.sh: synthetic speech, with Odia in a channel of its own. Every system learns in a minute or two.
speech: {speakers: 54, utterances: 4}
corpus: {distorted: or}
B0: &B0
  model:
    units: pieces
    pieces: 300
    languages: implicit
    encoder: {front: vgg, backbone: blstm, front_channels: 8, width: 96, layers: 2, heads: 2, dropout: 0.05}
    decoder: {kind: lstm, layers: 1, dropout: 0.1}
    ctc_weight: 0.5
    spec_augment: {frequency_masks: 0, time_masks_per_second: 0}
  training: {epochs: 100, batch_seconds: 24, learning_rate: 0.005}
  most_hours: 4.5
B1_frozen: &later {base: *B0, model: {languages: decoders}, training: {learning_rate: 0.002, frozen: [encoder]}, most_hours: 0.6}
B1: {base: *later, training: {learning_rate: 0.001, frozen: []}, most_hours: 1.2}
C0: &C0 {base: *B0, model: {languages: token}, training: {learning_rate: 0.004}, most_hours: 1.6}
C1: {base: *C0, most_hours: 2.4}
L0: {base: *B0, model: {languages: classifier}, training: {frozen: [encoder, heads]}, most_hours: 2.4}
denoised: {training: &remedy {epochs: 100, batch_seconds: 24, learning_rate: 0.003}, most_hours: 1.2}
augmented: {training: *remedy, most_hours: 3.2}
lstm: {width: 48, batch_tokens: 200, training: {epochs: 12, learning_rate: 0.01}}
decode: {beam: 4, ctc_weight: 0.4, lm_weight: 0.6}
gmm: {monophone_gaussians: 900, pdfs: 700, gaussians: 1500, iterations: 12}
tdnn: &tdnn {inputs: [logmel], network: {kind: tdnn, width: 128, layers: 3, taps: 5}, training: {epochs: 5, batch_seconds: 8, learning_rate: 0.004}}
tdnn_lstm: {base: *tdnn, network: {kind: tdnn-lstm}}
tdnn_f: {base: *tdnn, network: {kind: tdnn-f, layers: 5}}

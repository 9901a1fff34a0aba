# run.sh --corpus DIR: CHiME-4, for GPUs. The corpus was not at hand to tune these on.
language:
  lexicon: ""  # such as cmudict-0.7b in UTF-8
  lm: ""  # such as WSJ0's tcb05cnp, unpacked
  text: ""  # such as WSJ0's language model text, one sentence a line
mask: {network: {width: 1024, layers: 4}, training: {epochs: 20, batch_seconds: 128, learning_rate: 0.001, loader_workers: 8}}
gmm: {pdfs: 2500, gaussians: 15000}
dnn: &dnn {network: {kind: dnn, width: 2048, layers: 7}, training: {epochs: 20, batch_seconds: 64, loader_workers: 4}}
dcnn1: &dcnn {base: *dnn, network: {kind: dcnn, channels: [64, 64, 128, 128, 256, 256], layers: 3, taps: 5}, training: {seed: 1}}
dcnn2: {base: *dcnn, inputs: [logmel], training: {seed: 2}}
dcnn3: {base: *dcnn, network: {kernel: 5}, training: {seed: 3}}
dcnn4: {base: *dcnn, inputs: [logmel], network: {kernel: 5}, training: {seed: 4}}
dcnn5: {base: *dcnn, training: {seed: 5}}
dcnn6: {base: *dcnn, network: {kernel: 5}, training: {seed: 6}}
decode: {nbest: 100}
lstm: {width: 1024, layers: 2, batch_tokens: 4000, training: {epochs: 4, learning_rate: 0.001}}

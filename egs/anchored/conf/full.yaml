# run.sh --corpus DIR: LibriSpeech, for GPUs. The corpus was not at hand to tune these on.
features: {speeds: [0.9, 1.0, 1.1]}
warm_up: &streaming
  model:
    units: letters
    encoder: {backbone: conformer, width: 384, layers: 16, heads: 6, feed_forward: 1536, kernel: 15, chunk: 8, causal: true}
    anchor: {width: 384, layers: 2, embedding: 128}
    transducer: {context: 4}
    ctc_weight: 1.0
  training: {epochs: 5, batch_seconds: 300, batches_per_update: 4, loader_workers: 8}
  longest_turn: 36
transducer: &transducer
  base: *streaming
  model: {ctc_weight: 0.2, transducer_weight: 0.8}
  training: {epochs: 20, average_epochs: 3}
systems:
  base: *transducer
  model: {mixing: {share: 0.5}, transducer: {warmup: 0}}
  training: {epochs: 8, batch_seconds: 150, batches_per_update: 8, learning_rate: 0.0005}
mixtures: {utterances: 1000}

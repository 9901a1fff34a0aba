# run.sh --speech DIR: mixtures of real speech. Sized for about 50 minutes of short utterances on two cores.
warm_up: &streaming
  model:
    encoder: {backbone: conformer, front_channels: 16, width: 96, layers: 4, heads: 2, feed_forward: 192, kernel: 7, chunk: 16, causal: true}
    anchor: {width: 96, layers: 2, embedding: 48}
    transducer: {width: 96, dropout: 0.3}
    ctc_weight: 1.0
    spec_augment: {frequency_masks: 0, time_masks_per_second: 0, frequency_warp: 0.15, time_warp: 0.2}
    mixing: {anchor: clip, anchor_seconds: 3}
  training: {epochs: 70, batch_seconds: 30, learning_rate: 0.0035, weight_decay: 0.15}
  most_hours: 33
transducer: &transducer
  base: *streaming
  model: {ctc_weight: 0.3, transducer_weight: 0.7}
  training: {learning_rate: 0.002, batch_seconds: 24}
  most_hours: 3
systems:
  base: *transducer
  model: {mixing: {share: 0.8}, transducer: {warmup: 0}}
  training: {learning_rate: 0.003}
  most_hours: 12
decode: {beam: 4}

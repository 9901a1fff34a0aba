# steps/pseudo_label.py for minutes of labelled speech and up to a few hours of unlabelled, on two cores.
ssl:
  first:
    base: ../asr/small.yaml
    model:
      ssl: {model: facebook/wav2vec2-base-960h, layers: 4}
      stored_ssl: true
      ctc_weight: 1.0
      spec_augment: {frequency_masks: 2, time_masks_per_second: 0.5, time_width: 8}
    training: &training {epochs: 100, batch_seconds: 20, batches_per_update: 1}
    most_hours: 9
  later: &later
    training: {base: *training, learning_rate: 0.002, weight_decay: 0.15}
    most_hours: 7
fbank:
  first: {base: ../asr/small_m2.yaml, model: {ctc_weight: 1.0, accent: {enabled: false}}, training: *training, most_hours: 12}
  later: *later

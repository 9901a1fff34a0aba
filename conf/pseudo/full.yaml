# The paper's two models, for GPUs and thousands of hours. No corpus was at hand to tune their schedules on.
batches: [3500, 1500, 5500]  # as its hours grow
ssl:
  first: {base: ../asr/full_m1.yaml, model: {ssl: {model: microsoft/wavlm-base-plus}, accent: {enabled: false}}}
  later: &later
    training: {epochs: 6, batch_seconds: 300, batches_per_update: 8, learning_rate: 0.0007, average_epochs: 2, loader_workers: 8}
fbank:
  first: {base: ../asr/full.yaml, training: {epochs: 10}}
  later: *later

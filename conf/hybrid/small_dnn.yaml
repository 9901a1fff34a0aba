# steps/train_hybrid.py for a few hours of speech, in minutes on two cores.
network: {kind: dnn, width: 256, layers: 3, taps: 9, spacing: 2, dropout: 0.1}
noise: 0.2
training: {epochs: 6, batch_seconds: 16, learning_rate: 0.003, weight_decay: 0.1}

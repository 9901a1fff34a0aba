# For --init: a short, gentle run on your own data. It describes no model, so the initial one's holds.
training: {epochs: 10, batch_seconds: 20, learning_rate: 0.001}

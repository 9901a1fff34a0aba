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

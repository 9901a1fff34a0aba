# ./run.sh --speech DIR: cabins simulated from real speech. Sized for about 50 minutes of it on two cores.
corpus:
  train:
    - {name: usual, talkers: 2, overlap: 0.2, snr_db: 15, rt60: 0.07, music: 0.3}
    - {name: hard, talkers: 4, overlap: 0.45, snr_db: 10, rt60: 0.09, music: 0.3}
    - {name: noisy, talkers: 3, overlap: 0.3, snr_db: 5, rt60: 0.11, music: 0.3}
  test:
    - {name: usual, talkers: 2, overlap: 0.2, snr_db: 15, rt60: 0.08, music: 0.3}
    - {name: hard, talkers: 4, overlap: 0.45, snr_db: 10, rt60: 0.08, music: 0.3}
  turns_per_talker: 13
features:
  speeds: [0.9, 1.0, 1.1]
asr: asr/small.yaml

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
asr: asr/small.yaml
# Each starts from an earlier model, and gets the more hours the less of that one fits.
M1: {base: asr/small_m1.yaml, most_hours: 5, training: &later {learning_rate: 0.002, batch_seconds: 24, batches_per_update: 1}}
M2: {base: asr/small_m2.yaml, most_hours: 17, training: *later}
M3: {base: asr/small_m3.yaml, most_hours: 10, training: *later}
M4: {base: asr/small_m4.yaml, most_hours: 9, training: *later}
M5: {base: asr/small_m5.yaml, most_hours: 9, training: *later}
transducer: {base: asr/small_transducer.yaml, most_hours: 7, training: *later}
xvector:
  ssl: {model: facebook/wav2vec2-base-960h, layers: 1}
pseudo:
  base: pseudo/small.yaml
  ssl: {first: {most_hours: 6}, later: {most_hours: 4}}
  fbank: {first: {most_hours: 9}, later: {most_hours: 4}}

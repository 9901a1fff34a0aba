# Four talkers in a cabin, about 16 turns a minute.
name: hard
talkers: 4
overlap: 0.45
pause: 2.3
snr_db: 10
rt60: 0.08

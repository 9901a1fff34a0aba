# Two talkers who often overlap, one of them 10 dB louder.
name: loud
talkers: 2
overlap: 0.6
pause: 1.2
snr_db: 15
rt60: 0.08
loud_talker_db: 10

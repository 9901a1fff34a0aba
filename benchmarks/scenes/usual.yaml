# The usual case in ICMC-ASR: two talkers, about 10% of the speech overlapped.
name: usual
talkers: 2
overlap: 0.2
pause: 1.2
snr_db: 15
rt60: 0.08

# The usual case, with heads that do not move.
name: still
talkers: 2
overlap: 0.2
pause: 1.2
snr_db: 15
rt60: 0.08
head_movement: 0

# The hard case round a table, in a reverberant room.
name: room
space: room
talkers: 4
overlap: 0.45
pause: 2.3
snr_db: 15
rt60: 0.5

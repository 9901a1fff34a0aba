# The hard case, with heads that move up to 10 cm along each axis, and quieter music.
name: moving
talkers: 4
overlap: 0.45
pause: 2.3
snr_db: 10
rt60: 0.08
head_movement: 0.1
music: 1
echo_db: -5

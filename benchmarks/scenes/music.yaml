# The usual case, with music as loud as the speech.
name: music
talkers: 2
overlap: 0.2
pause: 1.2
snr_db: 15
rt60: 0.08
music: 1
echo_db: 0

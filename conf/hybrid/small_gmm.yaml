# steps/train_gmm.py for about an hour of speech with a small vocabulary.
monophone_gaussians: 2500
pdfs: 400
gaussians: 2500
least_frames: 100

# run.sh: synthetic English, with words spelled by their letters. Every stage learns in a minute or two.
base: speech.yaml
speech: {speakers: 28, utterances: 8, accented: 0}
mask: {network: {width: 128}, training: {epochs: 6}}
gmm: {monophone_gaussians: 300, pdfs: 150, gaussians: 500, iterations: 14}
dnn: &small {network: {width: 128}, training: {epochs: 4, batch_seconds: 8}}
dcnn1: &smaller {base: *small, training: {epochs: 2}}
dcnn2: *smaller
dcnn3: *smaller
dcnn4: *smaller
dcnn5: *smaller
dcnn6: *smaller
lstm: {width: 32}

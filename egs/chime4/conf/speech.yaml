# run.sh --speech DIR: the tablet simulated from real speech. Sized for about 50 minutes of it on two cores.
mask: {training: {epochs: 12}}
gmm: ../../../conf/hybrid/small_gmm.yaml
dnn: &dnn ../../../conf/hybrid/small_dnn.yaml
dcnn1: &dcnn {base: *dnn, network: {kind: dcnn, channels: [16, 16], layers: 2, taps: 5, spacing: 2}, training: {epochs: 3, seed: 1}}
dcnn2: {base: *dcnn, inputs: [logmel], network: {channels: [16, 32]}, training: {seed: 2}}
dcnn3: {base: *dcnn, network: {kernel: 5, spacing: 4}, training: {seed: 3}}
dcnn4: {base: *dcnn, network: {channels: [16, 16, 16], taps: 7, spacing: 3}, training: {seed: 4}}
dcnn5: {base: *dcnn, network: {taps: 7, spacing: 3}, training: {seed: 5}}
dcnn6: {base: *dcnn, network: {kernel: 5, spacing: 4}, training: {seed: 6}}
lstm: {width: 128, dropout: 0.4, batch_tokens: 300, training: {epochs: 15}}
decode: {beam: 11, most_active: 1000, lattice_beam: 5}

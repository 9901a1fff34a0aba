# run.sh --speech DIR: real speech as it was recorded. Sized for under an hour, which teaches languages but few words.
base: mini.yaml
corpus: {distorted: ""}
B0: {model: &model {pieces: 400, subtract_clip_mean: true, spec_augment: {frequency_masks: 1, frequency_warp: 0.1}}}
B1_frozen: {model: *model}
B1: {model: *model}
C0: {model: *model}
C1: {model: *model}
L0: {model: *model}
decode: {search: auto}
decode_hybrid: {beam: 11, most_active: 1500, lattice_beam: 3, nbest: 5}

# run.sh --speech DIR: real speech as it was recorded. Sized for under an hour, which teaches languages but few words;
# so it leaves out the attention decoder.
base: mini.yaml
corpus: {distorted: ""}
channel: {copies: 1}
B0: {model: &model {units: letters, subtract_clip_mean: true, ctc_weight: 1.0}, most_hours: 5}
B1_frozen: {model: *model}
B1: {model: *model}
C0: {model: *model}
C1: {model: *model}
L0: {model: *model}
augmented: {most_hours: 1.2}
lstm: {training: {epochs: 4}}
decode: {search: auto}
decode_hybrid: {beam: 10, most_active: 500, lattice_beam: 3, nbest: 5}

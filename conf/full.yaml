# ./run.sh --corpus DIR: ICMC-ASR or AISHELL-5.
features:
  speeds: [0.9, 1.0, 1.1]
asr: asr/full.yaml
decode:
  beam: 10

# run.sh: synthetic requests. The anchor is the start of another by the same voice, so that either talker may begin:
# where the wanted one always does, so small a model needs no anchor to follow them.
base: speech.yaml
speech: {speakers: 54, utterances: 10, accented: 0}
warm_up:
  model: &model
    encoder: {layers: 2, dropout: 0}
    transducer: {dropout: 0}
    spec_augment: {frequency_warp: 0.05, time_warp: 0}
    mixing: {anchor_seconds: 1.5}
  training: {batch_seconds: 16}
  most_hours: 5
transducer: {model: *model, training: {batch_seconds: 16}, most_hours: 0.8}
systems: {model: *model, training: {batch_seconds: 16}, most_hours: 3}
mixtures: {utterances: 20}

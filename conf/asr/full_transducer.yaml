# A transducer on full.yaml's encoder.
base: full.yaml
model: {ctc_weight: 0.2, transducer_weight: 0.8}

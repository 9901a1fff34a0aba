# A transducer on small.yaml's encoder. It learns fastest from that model, with --init.
base: small.yaml
model: {ctc_weight: 0.3, transducer_weight: 0.7}

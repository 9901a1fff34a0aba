# M1: Accent-ASR on conv2d and Conformer.
base: small.yaml
model:
  encoder: {front: conv2d, backbone: conformer}
  accent: {enabled: true}

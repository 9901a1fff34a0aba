# M1: Accent-ASR on conv2d and Conformer.
base: full.yaml
model:
  encoder: {front: conv2d, backbone: conformer, layers: 12, feed_forward: 2048, kernel: 15}
  accent: {enabled: true}

# M4: Accent-ASR on gated CNN and Conformer.
base: full.yaml
model:
  encoder: {front: gated, backbone: conformer, layers: 12, feed_forward: 2048, kernel: 15}
  accent: {enabled: true}

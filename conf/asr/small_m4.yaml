# M4: Accent-ASR on gated CNN and Conformer.
base: small.yaml
model:
  encoder: {front: gated, backbone: conformer}
  accent: {enabled: true}

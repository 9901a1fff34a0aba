# M5: Accent-ASR on gated CNN and E-Branchformer.
base: full.yaml
model:
  encoder: {front: gated, backbone: ebranchformer}
  accent: {enabled: true}

# M2: Accent-ASR on conv2d and E-Branchformer.
base: small.yaml
model:
  encoder: {front: conv2d, backbone: ebranchformer}
  accent: {enabled: true}

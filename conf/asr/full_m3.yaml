# M3: Accent-ASR on VGG and E-Branchformer.
base: full.yaml
model:
  encoder: {front: vgg, backbone: ebranchformer, front_channels: 128}
  accent: {enabled: true}

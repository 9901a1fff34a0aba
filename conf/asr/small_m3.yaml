# M3: Accent-ASR on VGG and E-Branchformer.
base: small.yaml
model:
  encoder: {front: vgg, backbone: ebranchformer, front_channels: 16}
  accent: {enabled: true}

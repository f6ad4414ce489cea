# Pretrained ResNet-18 (11 million weights) and a linear head.
name: resnet18

# Pretrained ResNet-50 (24 million weights) and a linear head.
name: resnet50

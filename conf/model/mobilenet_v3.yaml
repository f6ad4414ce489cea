# Pretrained MobileNetV3-Large (4 million weights) and a linear head.
name: mobilenet_v3

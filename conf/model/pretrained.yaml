# For photos: frozen MobileNetV3, DINOv2 and a histogram of colours, under one linear head.
name: pretrained

# Pretrained DINOv2-base (87 million weights) and a linear head.
name: dinov2_base

# Pretrained DINOv2-small (22 million weights) and a linear head.
name: dinov2_small

# Nesterov momentum.
name: nesterov
lr: 0.1
momentum: 0.9
l2: 0.0005
weight_decay: 0.0
clip: 1.0
lr_in_velocity: false

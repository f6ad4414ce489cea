# Adam. momentum is its first beta.
name: adam
lr: 0.003
momentum: 0.9
l2: 0.0
weight_decay: 0.0
clip: null
beta2: 0.999
epsilon: 1.0e-8

# RMSprop. beta2 is the memory of the squared gradient.
name: rmsprop
lr: 0.003
momentum: 0.0
l2: 0.0
weight_decay: 0.0
clip: null
beta2: 0.9
epsilon: 1.0e-8

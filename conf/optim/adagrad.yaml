# Adagrad. initial is where each sum of squared gradients starts.
name: adagrad
lr: 0.1
l2: 0.0
weight_decay: 0.0
clip: null
initial: 0.1
epsilon: 1.0e-7

# Plain gradient descent. Set momentum for the heavy-ball rule.
name: sgd
lr: 0.3
momentum: 0.0
l2: 0.0001
weight_decay: 0.0
clip: 1.0

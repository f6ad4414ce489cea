# Lion. Every weight moves by the whole rate, so that is smaller than Adam's.
name: lion
lr: 0.0005
momentum: 0.9
l2: 0.0
weight_decay: 0.3
clip: null
beta2: 0.99

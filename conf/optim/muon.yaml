# Muon for hidden kernels and Adam for the rest, scaled so that one rate serves both.
name: muon
lr: 0.01
momentum: 0.9
l2: 0.0
weight_decay: 0.05
clip: null
head_factor: 0.3
bias_factor: 1.0

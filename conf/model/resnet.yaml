# A small residual network with batch norm: three stages of one block each.
name: resnet
layers:
  - {type: conv, features: 16, bias: false, init: he_normal}
  - {type: batch_norm, activation: relu}
  - type: residual
    activation: relu
    layers:
      - {type: conv, features: 16, stride: 1, bias: false, init: he_normal}
      - {type: batch_norm, activation: relu}
      - {type: conv, features: 16, bias: false, init: he_normal}
      - {type: batch_norm}
  - type: residual
    activation: relu
    layers:
      - {type: conv, features: 32, stride: 2, bias: false, init: he_normal}
      - {type: batch_norm, activation: relu}
      - {type: conv, features: 32, bias: false, init: he_normal}
      - {type: batch_norm}
  - type: residual
    activation: relu
    layers:
      - {type: conv, features: 64, stride: 2, bias: false, init: he_normal}
      - {type: batch_norm, activation: relu}
      - {type: conv, features: 64, bias: false, init: he_normal}
      - {type: batch_norm}
  - {type: global_avg_pool}
  - {type: dense, features: classes}

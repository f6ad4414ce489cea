# For colour photos: frozen patch whitening, then three stages with batch norm. A narrow form of airbench's network.
name: whitened
layers:
  - {type: conv, features: 24, kernel: 2, padding: valid, init: whitening, bias: false, activation: relu}
  - {type: conv, features: 32, init: identity, bias: false}
  - {type: max_pool, size: 2}
  - {type: batch_norm, momentum: 0.6, scale: false, activation: relu}
  - {type: conv, features: 32, init: identity, bias: false}
  - {type: batch_norm, momentum: 0.6, scale: false, activation: relu}
  - {type: conv, features: 96, init: identity, bias: false}
  - {type: max_pool, size: 2}
  - {type: batch_norm, momentum: 0.6, scale: false, activation: relu}
  - {type: conv, features: 96, init: identity, bias: false}
  - {type: batch_norm, momentum: 0.6, scale: false, activation: relu}
  - {type: conv, features: 128, init: identity, bias: false}
  - {type: max_pool, size: 2}
  - {type: batch_norm, momentum: 0.6, scale: false, activation: relu}
  - {type: conv, features: 128, init: identity, bias: false}
  - {type: batch_norm, momentum: 0.6, scale: false, activation: relu}
  - {type: global_max_pool}
  - {type: dense, features: classes, init: zeros}

# For small grey images: five convolutions with batch norm.
name: deep
layers:
  - {type: conv, features: 32, kernel: 5, bias: false}
  - {type: max_pool, size: 2}
  - {type: batch_norm, activation: relu}
  - {type: conv, features: 48, bias: false}
  - {type: batch_norm, activation: relu}
  - {type: conv, features: 64, bias: false}
  - {type: max_pool, size: 2}
  - {type: batch_norm, activation: relu}
  - {type: conv, features: 96, bias: false}
  - {type: batch_norm, activation: relu}
  - {type: conv, features: 96, bias: false}
  - {type: batch_norm, activation: relu}
  - {type: global_avg_pool}
  - {type: dense, features: classes}

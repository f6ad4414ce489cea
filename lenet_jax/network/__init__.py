"""From layer specs to a Flax module, with convolution and pooling lowered per backend."""

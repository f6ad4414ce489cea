"""From image files and arrays to bytes of one shape, alike for training and for prediction."""

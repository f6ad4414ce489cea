"""Looking into a trained model and its data: `explain` and `review`."""

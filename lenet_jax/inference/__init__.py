"""Using a stored model: prediction, evaluation, input clean-up and ONNX export."""

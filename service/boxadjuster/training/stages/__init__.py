"""The losses of each stage of training."""

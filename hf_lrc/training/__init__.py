"""The `train` function, the trainers and the training recipes."""

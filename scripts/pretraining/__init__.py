"""The data, the teacher and the training loop of `scripts/train_ready_models.py`."""

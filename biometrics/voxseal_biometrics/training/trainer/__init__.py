"""Training by gradient descent: the loop, batches, objectives, checkpoints, pruning and distributed training."""

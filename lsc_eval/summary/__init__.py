"""Summary tokens: checkpoints, training groups, the trainer and the lens."""

"""What solvers take: arrays with labels, and the protocols that lead back into a model."""

"""Scripts that generate what the project ships: training data, models and images."""

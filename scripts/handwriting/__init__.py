"""Training data generators and training scripts for the two handwriting models."""

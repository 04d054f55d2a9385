"""Datasets: their type, their splits, MNIST, and loading users' datasets."""

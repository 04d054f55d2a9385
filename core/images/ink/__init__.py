"""Handwriting preprocessing: ink segmentation, and normalisation to MNIST's format.

Datasets of handwriting pass through it, and checkpoints and models store the hashes of the result.
A rule that changes any pixel therefore needs a migration, even if no benchmark misses it.
"""

"""Two-dimensional embeddings of a layer's activations: PCA and t-SNE."""

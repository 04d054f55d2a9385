"""A trained model: its file format, its predictions, and tools for analysing it."""

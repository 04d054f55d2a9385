"""Exporting a model to other frameworks."""

"""Payloads for the browser: network diagrams, embeddings and training previews."""

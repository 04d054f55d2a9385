"""The panels of the Results page."""

"""The panels of the Shapes page."""

"""The panels of the Teach page."""

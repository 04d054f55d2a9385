"""The panels of the Filters page."""

"""The panels of the Backprop page."""

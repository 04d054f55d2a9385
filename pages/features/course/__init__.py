"""The state of the Course page."""

"""The base class of user-facing errors."""


class LabError(ValueError):
    """An error that a user can cause. Its message says what is wrong and what to do."""

"""The room: the presenter's screen, and a learner's."""

"""The Playground page: one component, which plays what the server trains."""

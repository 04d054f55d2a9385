"""The commands. Results go to stdout as JSON, and everything else to stderr."""

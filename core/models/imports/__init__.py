"""Converting networks from other frameworks into models of this engine."""

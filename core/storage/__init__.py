"""What each visitor has stored, with its quotas and its expiry."""

"""UI components that several pages share, with their scripts and style sheets."""

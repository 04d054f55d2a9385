"""What surrounds every page: routing, the lesson bar, the workshop bar and the theme."""

"""One short script for each page. They arrange widgets; whatever computes is in `core`."""

"""Image decoding, resizing, warping and filtering."""

"""Which parts of an image decide a prediction, and what a layer's channels respond to."""

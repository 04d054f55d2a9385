"""Handwriting recognition in four stages, which `pipeline.transcribe` runs once each, in order.

1. `background_removal`: an image or a drawing → `Foreground`
2. `line_detection`: `Foreground` → `Layout`
3. `line_recognition`: `Layout` → `ScannedLayout`
4. `decoding`: `ScannedLayout` → `Transcript`

A transcript does not depend on the selected model. `reader` passes its digits to that model.
"""

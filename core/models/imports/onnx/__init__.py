"""Importing an ONNX classifier.

`parsing` reads the file within the limits. `conversion` then visits each node once. A node whose
inputs are all constant is computed by `constants`. Any other is turned by `operators` into layers,
which a `SymbolicTensor` collects in place of values.
"""

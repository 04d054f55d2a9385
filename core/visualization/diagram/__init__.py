"""The data behind the network view, in a form that a browser can draw.

A layout describes the layers without weights. A `Diagram` adds the visible units and their
weights. A frame has those units' activations for one image.
"""

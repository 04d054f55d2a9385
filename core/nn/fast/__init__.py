"""Optimised equivalents of the reference code in `nn`. Start at `fused_executor.py`."""

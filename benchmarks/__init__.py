"""Benchmarks, run by `make bench`. Timing belongs here, and never in the tests."""

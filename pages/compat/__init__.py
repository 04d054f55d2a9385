"""Every use of Streamlit's internals, and the reason why its minor version is pinned.

Each has a test in tests/compat/ that fails without it.
"""

"""Adapters to scikit-learn's interface: validation, encoding and labels, but no algorithms."""

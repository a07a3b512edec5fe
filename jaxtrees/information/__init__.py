"""Entropy and its relatives."""

"""Fitted trees on the host: their nodes, pruning, rules, drawings and files."""

"""Grow many trees of any depth at once, from one array (the pool) that holds all their rows."""

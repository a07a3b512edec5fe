"""Grow one shallow tree a depth at a time, over bins that are fixed in advance, for boosting."""

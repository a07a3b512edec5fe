"""The one grower and its traversal. docs/engine.md explains the design."""

"""Run the engine from the host: float64, fixed-size batches on threads, and compact trees.

Every shape that reaches a kernel is rounded up to a size that depends on the data's size alone, so
that seeds, limits and tree counts compile nothing. Estimators and studies both build on this.
"""

# The parameters of C45Classifier.
name: c45
max_depth: null
min_samples_leaf: 2
confidence: 0.25

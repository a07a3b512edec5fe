# The parameters of ID3Classifier.
name: id3
max_depth: null
min_samples_leaf: 1

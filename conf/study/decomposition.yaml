name: decomposition
replicates: 100  # training sets
smoothing: 0.01  # the uniform share of each member's probabilities, for cross-entropy

name: diversity
folds: 5
shown_trees: 25  # trees in the agreement matrix

name: diversity
folds: 5  # one of this many folds of a table is held out
shown_trees: 25  # trees in the agreement matrix

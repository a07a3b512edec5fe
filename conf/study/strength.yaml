name: strength
folds: 5

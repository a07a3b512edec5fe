name: oob
folds: 5

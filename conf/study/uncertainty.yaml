name: uncertainty
folds: 10  # one of this many folds of a table is held out

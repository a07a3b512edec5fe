name: importance
folds: 5
n_repeats: 5  # shuffles of each feature in each fold
group_correlation: null  # columns whose |Spearman correlation| reaches this are shuffled together

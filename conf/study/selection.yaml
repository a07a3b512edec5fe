name: selection
method: top_k  # top_k, mrmr or jmi
folds: 5
n_permutations: 199  # shuffles of the target behind each score and p-value
max_kept: null  # the most features to rank and keep; null takes all

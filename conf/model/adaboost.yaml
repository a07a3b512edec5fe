# The parameters of AdaBoostClassifier.
name: adaboost
estimator: null
n_estimators: 50
learning_rate: 1.0
criterion: gini
max_depth: 1
max_features: null
min_samples_split: 2
min_samples_leaf: 1
max_bins: null
n_jobs: null

# The parameters of GradientBoostingClassifier and GradientBoostingRegressor.
name: boosting
loss: default  # log_loss, or squared_error in regression
alpha: default  # 0.9, in regression only
n_estimators: 100
learning_rate: 0.1
max_depth: 3
max_features: null
min_samples_split: 2
min_samples_leaf: 1
min_child_weight: 0.001
reg_lambda: 1.0
gamma: 0.0
subsample: 1.0
max_bins: 256
n_iter_no_change: null
validation_fraction: 0.1
tol: 0.0001
n_jobs: null

# LightGBM with its own defaults, for study=compare. Add other parameters with +model.NAME=VALUE.
name: lightgbm
_target_: default  # LGBMClassifier, or LGBMRegressor in regression
n_estimators: 100
learning_rate: 0.1
max_depth: -1
num_leaves: 31
n_jobs: null
verbosity: -1

# XGBoost with its own defaults, for study=compare. Add other parameters with +model.NAME=VALUE.
name: xgboost
_target_: default  # XGBClassifier, or XGBRegressor in regression
n_estimators: 100
learning_rate: 0.3
max_depth: 6
enable_categorical: true
n_jobs: null

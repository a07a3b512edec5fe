# The parameters of RandomForestClassifier and RandomForestRegressor.
name: forest
n_estimators: default  # 100, or in study=uncertainty as many as the jackknife needs
criterion: default  # gini, or squared_error in regression
max_features: default  # sqrt, or 1.0 in regression
max_depth: null
min_samples_split: 2
min_samples_leaf: 1
min_weight_fraction_leaf: 0.0
max_leaf_nodes: null
min_impurity_decrease: 0.0
ccp_alpha: 0.0
max_bins: 256
feature_weights: null
bootstrap: true
max_samples: null
sampler: null
oob_score: false
voting: default  # soft or hard, in classification
n_jobs: null

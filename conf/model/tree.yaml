# The parameters of DecisionTreeClassifier and DecisionTreeRegressor.
name: tree
criterion: default  # gini, or squared_error in regression
splitter: best
max_features: null
max_depth: null
min_samples_split: 2
min_samples_leaf: 1
min_weight_fraction_leaf: 0.0
max_leaf_nodes: null
min_impurity_decrease: 0.0
ccp_alpha: 0.0
max_bins: null
feature_weights: null

# The parameters of ExtraTreesClassifier and ExtraTreesRegressor.
defaults: [forest, _self_]
name: extra_trees
bootstrap: false

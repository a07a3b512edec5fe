# A forest whose nodes see every feature.
defaults: [forest, _self_]
name: bagging
max_features: 1.0

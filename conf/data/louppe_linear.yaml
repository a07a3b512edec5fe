# The sum of the first five normal inputs.
name: louppe_linear
n_train: 50
n_test: 2000
n_features: 10
noise: 0.0  # standard deviation

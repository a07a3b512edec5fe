# 10 sin(pi x1 x2) + 20 (x3 - 0.5)^2 + 10 x4 + 5 x5, on uniform inputs.
name: friedman1
n_train: 200
n_test: 2000
n_features: 10
noise: 1.0  # standard deviation

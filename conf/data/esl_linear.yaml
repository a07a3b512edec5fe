# The sum of all normal inputs, scaled to variance 1.
name: esl_linear
n_train: 100
n_test: 2000
n_features: 50
noise: 1.0  # standard deviation

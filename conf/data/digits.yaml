name: digits
n_train: null
n_test: null

name: iris
n_train: null
n_test: null

name: diabetes
n_train: null
n_test: null

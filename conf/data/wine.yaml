name: wine
n_train: null
n_test: null

name: breast_cancer
n_train: null
n_test: null

name: file
path: ???  # CSV or Parquet
target: ???  # the column to predict
task: auto  # auto, classification or regression
decimal: .
n_train: null
n_test: null

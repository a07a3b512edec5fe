# Several jobs at once on this machine. Needs jaxtrees[joblib].
defaults: [joblib, _self_]
n_jobs: 2  # each job holds its own data and compiled code, and runs threads of its own
batch_size: 1

# Any estimator with scikit-learn's interface. Add its parameters with +model.NAME=VALUE.
name: external
_target_: ???

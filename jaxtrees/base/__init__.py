"""What every layer stands on: array primitives, ranking, devices, threads and argument checks."""

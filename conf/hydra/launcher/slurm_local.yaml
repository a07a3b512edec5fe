# Submits as `slurm` does, but starts every job at once on this machine: for trying a small sweep.
defaults: [submitit_local, _self_]
timeout_min: 120
submitit_folder: ${out}/.submitit/%j

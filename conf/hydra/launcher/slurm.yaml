# One Slurm array task per job. Needs jaxtrees[submitit], and an out that all nodes can see.
defaults: [submitit_slurm, _self_]
timeout_min: 120
cpus_per_task: 4
mem_gb: 16
partition: null
gpus_per_node: null
array_parallelism: 32
submitit_folder: ${out}/.submitit/%j

defaults:
  - _self_
  - study: variance
  - data: breast_cancer
  - model: forest
  - experiment: null
  - case: null
  - override hydra/help: jaxtrees
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0
device: auto  # auto, cpu or gpu
out: results/${now:%Y-%m-%d_%H-%M-%S}

hydra:
  callbacks:
    preflight:
      _target_: jaxtrees.cli.command.Preflight
  job:
    name: jaxtrees
  output_subdir: null
  run:
    dir: ${out}/.jaxtrees
  sweep:
    dir: ${out}/.jaxtrees
    subdir: .

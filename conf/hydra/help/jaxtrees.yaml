app_name: jaxtrees
header: Studies of decision trees and their ensembles.
footer: --cfg job shows every key of a command with its value, and --hydra-help lists Hydra's flags.
template: |
  ${hydra.help.header}

    jaxtrees experiment=NAME
    jaxtrees -m study=variance data=friedman1 model.max_features=1,3,6 out=results/sweep
    jaxtrees -m study=compare model=tree,forest data=file data.path=FILE data.target=COLUMN
    jaxtrees study=fit data=file data.path=FILE data.target=COLUMN out=trained
    jaxtrees study=predict study.saved=trained/files/model.npz data=file data.path=FILE
    jaxtrees warm-up

  -m runs every combination of the listed values. With it, hydra/launcher=parallel uses several
  processes, and hydra/launcher=slurm a cluster. Repeat a command with the same out to resume it.
  warm-up compiles the general programs once, so that no later command or script waits for them.

  == Experiments ==
  ${jaxtrees.experiments:}

  == Groups ==
  $APP_CONFIG_GROUPS
  ${hydra.help.footer}

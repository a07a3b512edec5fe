name: variance
replicates: 200  # training sets behind rho and the tree variance
check_replicates: null  # further sets on which variance is measured; null chooses

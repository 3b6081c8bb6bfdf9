subdir('unit')
subdir('workloads')

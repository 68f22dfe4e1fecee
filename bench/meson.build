workload_dep = declare_dependency(include_directories: 'workload', dependencies: program_deps)

# Optimized in every build: the tests stream with it, and some warnings come only from the optimizer.
perf_program = executable(
  'rtpskit-perf',
  'perf/main.cpp',
  dependencies: workload_dep,
  override_options: ['optimization=3'],
)
executable('rtpskit-swarm', 'swarm/main.cpp', dependencies: program_deps)
executable('rtpskit-swarm-simulated', 'swarm/simulated.cpp', dependencies: program_deps)
subdir('policies')
if host_machine.system() == 'linux'
  subdir('ordinary')
  subdir('rivals')
endif
subdir('cost')
subdir('ways')

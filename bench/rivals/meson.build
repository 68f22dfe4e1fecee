# Only bench/run builds these.
rival_dep = declare_dependency(
  dependencies: workload_dep,
  link_with: static_library(
    'rival-main',
    'main.cpp',
    dependencies: workload_dep,
    override_options: ['optimization=0'],
    build_by_default: false,
  ),
)
swarm_rival_dep = declare_dependency(
  dependencies: program_deps,
  link_with: static_library('swarm-main', 'swarm_main.cpp', dependencies: program_deps, build_by_default: false),
)
executable('udp-perf', 'udp.cpp', dependencies: rival_dep, build_by_default: false)

samples_idl = files('samples.idl')
# Each generator writes a samples.h, so each has a folder of its own.
subdir('cyclone')
subdir('fastdds')
subdir('same_host')

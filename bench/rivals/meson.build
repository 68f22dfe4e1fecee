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
executable('udp-perf', 'udp.cpp', dependencies: rival_dep, build_by_default: false)

keyed_seq_idl = files('keyed_seq.idl')
# Each generator writes a keyed_seq.h, so each has a folder of its own.
subdir('cyclone')
subdir('fastdds')

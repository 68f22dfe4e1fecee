# Optimized in every build: the tests stream with it, and some warnings come only from the optimizer.
perf_program = executable(
  'rtpskit-perf',
  'perf/main.cpp',
  dependencies: program_deps,
  override_options: ['optimization=3'],
)
subdir('policies')

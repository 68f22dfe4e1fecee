perf_program = executable('rtpskit-perf', 'perf/main.cpp', dependencies: program_deps)
subdir('policies')

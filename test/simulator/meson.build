if host_machine.system() != 'linux'
  subdir_done()
endif

# It follows the build type, so `build/` has it optimized for long runs. Spare blocks would hide memory that is
# never given back.
simulator = executable(
  'rtpskit-simulator',
  ['heap_meter.cpp', 'main.cpp', 'simulation.cpp', 'subjects.cpp'],
  cpp_args: '-DRTPSKIT_NO_SPARE_BLOCKS',
  dependencies: program_deps,
  override_options: 'b_ndebug=false',
)

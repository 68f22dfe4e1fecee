if host_machine.system() != 'linux'
  subdir_done()
endif

# These follow the build type, so `build/` has them optimized for long runs. Spare blocks would hide memory that
# is never given back.
subjects = static_library(
  'simulator_subjects',
  ['heap_meter.cpp', 'subjects.cpp'],
  cpp_args: '-DRTPSKIT_NO_SPARE_BLOCKS',
  dependencies: rtpskit_dep,
  override_options: 'b_ndebug=false',
)

simulator = executable(
  'rtpskit-simulator',
  ['main.cpp', 'simulation.cpp'],
  cpp_args: '-DRTPSKIT_NO_SPARE_BLOCKS',
  dependencies: program_deps,
  link_with: subjects,
  override_options: 'b_ndebug=false',
)
test('simulator', simulator, args: ['--count', '300'], suite: 'simulator', timeout: 300)

restart_test = executable(
  'restart_test',
  'restart_test.cpp',
  cpp_args: '-DRTPSKIT_NO_SPARE_BLOCKS',
  dependencies: [rtpskit_dep, catch_dep],
  link_with: subjects,
  override_options: test_options,
)
test('restart', restart_test, suite: 'simulator', timeout: 300)

# In these, flow control waits for an answer that cannot come, pushes what its reader has overheard, takes what it
# never sent for lost, or starts from a round trip that is too long.
foreach seed : ['32292', '44138', '51465', '78990', '38244', '60212', '61937', '47023']
  test('seed_' + seed, simulator, args: ['--seed', seed], suite: 'simulator')
endforeach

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

# Sanitizers make a seed five times as slow.
seeds = get_option('b_sanitize') == 'none' ? '300' : '100'

simulator = executable(
  'rtpskit-simulator',
  ['main.cpp', 'simulation.cpp'],
  cpp_args: '-DRTPSKIT_NO_SPARE_BLOCKS',
  dependencies: program_deps,
  link_with: subjects,
  override_options: 'b_ndebug=false',
)
test('simulator', simulator, args: ['--count', seeds], suite: 'simulator', timeout: 300)

# The same, with the capabilities of the smallest firmware. The two objects include nothing of rtpskit.
smallest_simulator = executable(
  'rtpskit-simulator-smallest',
  ['simulation.cpp', 'subjects.cpp'],
  objects: [simulator.extract_objects('main.cpp'), subjects.extract_objects('heap_meter.cpp')],
  cpp_args: '-DRTPSKIT_CAPABILITIES=peer',
  dependencies: program_deps,
  override_options: 'b_ndebug=false',
)
test('smallest_simulator', smallest_simulator, args: ['--count', seeds], suite: 'simulator', timeout: 300)

restart_test = executable(
  'restart_test',
  'restart_test.cpp',
  cpp_args: '-DRTPSKIT_NO_SPARE_BLOCKS',
  dependencies: [rtpskit_dep, catch_dep],
  link_with: subjects,
  override_options: test_options,
)
test('restart', restart_test, suite: 'simulator', timeout: 300)

# In this one, flow control starts from a round trip that is too long, and has only fragments to repair.
test('seed_84609', simulator, args: ['--seed', '84609'], suite: 'simulator')
# In this one, a participant gives up again and again on a peer whose table has no room for it.
test('seed_15522', simulator, args: ['--seed', '15522'], suite: 'simulator')
# In this one, a reader's first request to a Fast DDS writer goes unanswered, while later samples arrive.
test('seed_88078', simulator, args: ['--seed', '88078'], suite: 'simulator')

test('planted_bugs_apply', files('plant_bugs.py'), args: '--dry-run', suite: 'simulator')

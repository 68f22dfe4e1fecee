catch2 = dependency(
  'catch2',
  version: '>=2.13',
  include_type: 'system',
  default_options: ['tests=false', 'werror=false'],
)

# The library checks its own invariants in every test.
rtpskit_dep = declare_dependency(dependencies: rtpskit_dep, compile_args: '-DRTPSKIT_ASSERTIONS')
program_deps += rtpskit_dep

# Tests keep their assertions, and compile much faster unoptimized.
test_options = ['optimization=0', 'b_ndebug=false']

catch_nomain_dep = declare_dependency(dependencies: catch2, include_directories: 'unit')
catch_main = static_library(
  'catch_main',
  'unit/main.cpp',
  dependencies: [catch_nomain_dep, rtpskit_dep],  # compile_fail/check.py borrows these flags.
  override_options: test_options,
)
catch_dep = declare_dependency(dependencies: catch_nomain_dep, link_with: catch_main)

subdir('unit')
subdir('fuzz')
subdir('udp_hosts')
subdir('threads')
subdir('cost')
size_image_source = files('firmware/image.cpp', 'firmware/ros2_image.cpp', 'firmware/ros2_pieces.cpp')
subdir('lwip')
subdir('shapes')
subdir('simulator')
subdir('spy')

subdir('docs')
test('hello', hello_program, suite: 'docs', is_parallel: false)

foreach name, program : policy_examples
  test(name, program, suite: 'docs')
endforeach

test(
  'compile_fail',
  find_program('python3'),
  args: [files('compile_fail/check.py'), meson.project_build_root()],
  suite: 'unit',
  timeout: 900,
)

if host_machine.system() == 'linux'
  foreach name : ['g++', 'clang++']
    compiler = find_program(name, name + '-16', required: false)
    if compiler.found()
      test('mixed_capabilities_' + name, files('mixed_capabilities/run'), args: compiler.full_path(), suite: 'unit')
    endif
  endforeach
endif

peers = get_option('peers')
cyclone_dep = dependency('CycloneDDS', required: peers, include_type: 'system')
fastrtps = cpp.find_library('fastrtps', has_headers: 'fastrtps/config.h', required: peers)
fastcdr = cpp.find_library('fastcdr', has_headers: 'fastcdr/Cdr.h', required: peers)
fastdds_dep = declare_dependency(dependencies: [fastrtps, fastcdr, threads_dep])
idlc = find_program('idlc', required: peers)
fastddsgen = find_program('fastddsgen', required: peers)
# Debian's name comes first: it runs the Python that Debian's plug-ins are installed for.
pytest = find_program('pytest-3', 'pytest', required: peers)

foreach needed : [cyclone_dep, fastrtps, fastcdr, idlc, fastddsgen, pytest]
  if not needed.found()
    message('The peer tests are left out. They need Cyclone DDS, Fast DDS and pytest.')
    subdir_done()
  endif
endforeach

# idlc writes C.
add_languages('c', native: false)

subdir('gen')
subdir('cdr_peers')
subdir('xtypes')
subdir('interop')

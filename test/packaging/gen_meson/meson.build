project('consumer', 'cpp', default_options: ['cpp_std=c++20'])

rtpskit = dependency('rtpskit', fallback: 'rtpskit')
types = custom_target(
  input: 'robot.idl',
  output: 'types.hpp',
  depfile: 'types.d',
  command: [find_program('rtpskit-gen'), '@INPUT@', meson.current_source_dir() / 'interfaces',
            '-o', '@OUTPUT@', '--depfile', '@DEPFILE@'],
)
executable('robot', 'main.cpp', types, dependencies: rtpskit)

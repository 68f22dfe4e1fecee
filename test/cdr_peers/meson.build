if not has_ros
  subdir_done()
endif

cdr_peers = {
  'cyclone': {
    'dep': cyclone_dep,
    'command': [idlc, '-t', '-x', 'final', '-f', 'case-sensitive', '-W', 'no-inherit-appendable', '-W', 'no-enum-consecutive', '-o'],
    'outputs': ['@BASENAME@.h', '@BASENAME@.c'],
  },
  'fastdds': {
    'dep': fastdds_dep,
    'command': [fastddsgen, '-replace', '-cs', '-d'],
    'outputs': ['@BASENAME@PubSubTypes.h', '@BASENAME@.h', '@BASENAME@.cxx', '@BASENAME@PubSubTypes.cxx'],
  },
}

long_double = host_machine.cpu_family() == 'x86_64' ? 'x87' : 'xtypes'

foreach name, peer : cdr_peers
  ours = custom_target(
    input: idl_files[name],
    output: name + '_ours.hpp',
    depfile: name + '_ours.d',
    command: gen_command + [ros_interfaces, '--wstring', 'fastcdr1', '--bitset', 'unpacked', '--long-double', long_double],
  )
  bridge = custom_target(
    input: idl_files[name],
    output: [name + '_generated.idl', name + '_bridge.inc', name + '_list.hpp'],
    depends: ours,
    depend_files: files('../gen/idl/base.idl'),
    command: [system_python, files('make_peer_types.py'), name, '@OUTPUT@', ros_interfaces, '@INPUT@'],
  )

  # Both generators name their output after their input, so each gets a copy under a name of its own.
  code = []
  headers = [ours, bridge[2]]
  foreach idl : [import('fs').copyfile('conformance.idl', name + '_types.idl'), bridge[0]]
    theirs = custom_target(input: idl, output: peer['outputs'], command: [peer['command'], '@OUTDIR@', '@INPUT@'])
    code += theirs
    headers += theirs[0]
  endforeach

  # Generated code is not held to our warnings: -w for its sources, -isystem for its headers.
  generated = static_library(
    'cdr_' + name + '_types',
    code,
    dependencies: peer['dep'],
    c_args: '-w',
    cpp_args: '-w',
    override_options: ['optimization=0', 'werror=false'],
  )
  program = executable(
    'cdr_' + name + '_test',
    name + '_test.cpp',
    headers,
    cpp_args: '-isystem' + meson.current_build_dir(),
    implicit_include_directories: false,
    dependencies: [rtpskit_dep, catch_dep, peer['dep']],
    link_with: generated,
    override_options: ['optimization=0', 'b_ndebug=false'],
  )
  test('cdr_' + name, program, suite: 'peers', timeout: 120)
endforeach

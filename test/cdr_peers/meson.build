# Both generators name their output after their input, so each gets a copy under a name of its own.
cyclone_types = custom_target(
  'cyclone_types',
  input: configure_file(input: 'conformance.idl', output: 'cyclone_types.idl', copy: true),
  output: ['cyclone_types.h', 'cyclone_types.c'],
  command: [idlc, '-t', '-o', '@OUTDIR@', '@INPUT@'],
)

fastdds_types = custom_target(
  'fastdds_types',
  input: configure_file(input: 'conformance.idl', output: 'fastdds_types.idl', copy: true),
  output: ['fastdds_types.h', 'fastdds_typesPubSubTypes.h', 'fastdds_types.cxx', 'fastdds_typesPubSubTypes.cxx'],
  command: [fastddsgen, '-replace', '-d', '@OUTDIR@', '@INPUT@'],
)

cdr_peers = {
  'cyclone': {'dep': cyclone_dep, 'code': cyclone_types, 'headers': [cyclone_types[0]]},
  'fastdds': {'dep': fastdds_dep, 'code': fastdds_types, 'headers': [fastdds_types[0], fastdds_types[1]]},
}

# Generated code is not held to our warnings: -w for its sources, -isystem for its headers.
foreach name, peer : cdr_peers
  generated = static_library(
    'cdr_' + name + '_types',
    peer['code'],
    dependencies: peer['dep'],
    c_args: '-w',
    cpp_args: '-w',
    override_options: ['optimization=0', 'werror=false'],
  )
  program = executable(
    'cdr_' + name + '_test',
    name + '_test.cpp',
    peer['headers'],
    cpp_args: '-isystem' + meson.current_build_dir(),
    implicit_include_directories: false,
    dependencies: [rtpskit_dep, catch_dep, peer['dep']],
    link_with: generated,
    override_options: ['optimization=0', 'b_ndebug=false'],
  )
  test('cdr_' + name, program, suite: 'peers', timeout: 120)
endforeach

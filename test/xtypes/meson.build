lookup_test = executable(
  'type_lookup_test',
  'layout_rules_test.cpp',
  'type_lookup_test.cpp',
  'type_matching_test.cpp',
  dependencies: [rtpskit_dep, catch_dep, json_dep],
  override_options: test_options,
)
test('type_lookup', lookup_test, suite: 'unit', timeout: 300)

# For the interop tests.
announcer_program = executable(
  'type-announcer',
  'announcer.cpp',
  dependencies: rtpskit_dep,
  override_options: test_options,
)

if not has_ros
  subdir_done()
endif

idlc_code = []
idlc_headers = []
foreach idl : ['changes.idl', 'declared.idl', 'described.idl', 'everything.idl']
  code = custom_target(
    input: idl,
    output: ['@BASENAME@.h', '@BASENAME@.c'],
    command: [idlc, '-x', 'final', '-f', 'case-sensitive', '-W', 'no-inherit-appendable', '-W', 'no-enum-consecutive', '-o', '@OUTDIR@', '@INPUT@'],
  )
  idlc_code += code
  idlc_headers += code[0]
endforeach

# Generated code is not held to our warnings.
idlc_types = static_library('idlc_types', idlc_code, dependencies: cyclone_dep, c_args: '-w', override_options: 'werror=false')

# For the interop tests.
verdicts_program = executable(
  'type-verdicts',
  'verdicts.cpp',
  idlc_headers,
  cpp_args: ['-isystem', meson.current_build_dir()],
  link_with: idlc_types,
  dependencies: [rtpskit_dep, json_dep, cyclone_dep],
  override_options: test_options,
)

object_test = executable(
  'type_object_test',
  'type_object_test.cpp',
  idlc_headers,
  custom_target(input: 'everything.idl', output: 'everything.hpp', depfile: 'everything.d', command: gen_command),
  custom_target(
    input: 'declared.idl',
    output: 'declared.hpp',
    depfile: 'declared.d',
    command: gen_command + ['--extensibility=final', '--max-string=8', '--max-sequence=4'],
  ),
  cpp_args: ['-DEVERYTHING_IDL="@0@"'.format(meson.current_source_dir() / 'everything.idl'), '-isystem', meson.current_build_dir()],
  link_with: idlc_types,
  dependencies: [rtpskit_dep, catch_dep, json_dep, cyclone_dep],
  override_options: test_options,
)
test('type_object', object_test, suite: 'peers', timeout: 300)

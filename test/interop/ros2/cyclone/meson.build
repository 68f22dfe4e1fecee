types = custom_target(
  input: ros_idl,
  output: ['ros.c', 'ros.h'],
  command: [idlc, '-DCYCLONE', '-o', '@OUTDIR@', '@INPUT@'],
)

cyclone_node = executable(
  'cyclone-node',
  'node.cpp',
  types[1],
  dependencies: [cyclone_dep, fmt_dep],
  override_options: test_options,
  link_with: [
    stand_in_main,
    static_library('cyclone-ros', types, dependencies: cyclone_dep, override_options: generated_code_options),
  ],
)

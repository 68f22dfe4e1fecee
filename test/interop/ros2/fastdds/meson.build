types = custom_target(
  input: ros_idl,
  output: ['ros.cxx', 'rosPubSubTypes.cxx', 'ros.h', 'rosPubSubTypes.h'],
  command: [fastddsgen, '-replace', '-d', '@OUTDIR@', '@INPUT@'],
)

fastdds_node = executable(
  'fastdds-node',
  'node.cpp',
  types[2],
  types[3],
  dependencies: [fastdds_dep, fmt_dep],
  override_options: test_options,
  link_with: [
    stand_in_main,
    static_library(
      'fastdds-ros',
      types,
      dependencies: fastdds_dep,
      override_options: generated_code_options + ['optimization=0'],
    ),
  ],
)

cyclone = dependency('CycloneDDS', required: get_option('peers'), include_type: 'system')
idlc = find_program('idlc', required: get_option('peers'))
if not cyclone.found() or not idlc.found()
  subdir_done()
endif

add_languages('c', native: false)
generated = custom_target(
  input: keyed_seq_idl,
  output: ['keyed_seq.c', 'keyed_seq.h'],
  command: [idlc, '-o', '@OUTDIR@', '@INPUT@'],
)
executable(
  'cyclone-perf',
  'cyclone.cpp',
  generated[1],
  dependencies: [rival_dep, cyclone],
  link_with: static_library(
    'cyclone-keyed-seq',
    generated,
    dependencies: cyclone,
    override_options: ['warning_level=0', 'werror=false'],
    build_by_default: false,
  ),
  build_by_default: false,
)

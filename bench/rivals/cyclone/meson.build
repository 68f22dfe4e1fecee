cyclone = dependency('CycloneDDS', required: get_option('peers'), include_type: 'system')
idlc = find_program('idlc', required: get_option('peers'))
if not cyclone.found() or not idlc.found()
  subdir_done()
endif

add_languages('c', native: false)
generated = custom_target(
  input: samples_idl,
  output: ['samples.c', 'samples.h'],
  command: [idlc, '-o', '@OUTDIR@', '@INPUT@'],
)
types = static_library(
  'cyclone-samples',
  generated,
  dependencies: cyclone,
  override_options: ['warning_level=0', 'werror=false'],
  build_by_default: false,
)
foreach name, parts : {
  'perf': ['cyclone.cpp', rival_dep],
  'swarm': ['swarm.cpp', swarm_rival_dep],
  'ordinary': ['ordinary.cpp', ordinary_dep],
}
  executable(
    'cyclone-' + name,
    parts[0],
    generated[1],
    dependencies: [parts[1], cyclone],
    link_with: types,
    build_by_default: false,
  )
endforeach

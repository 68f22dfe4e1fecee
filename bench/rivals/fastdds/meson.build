fastrtps = cpp.find_library('fastrtps', has_headers: 'fastrtps/config.h', required: get_option('peers'))
fastcdr = cpp.find_library('fastcdr', has_headers: 'fastcdr/Cdr.h', required: get_option('peers'))
fastddsgen = find_program('fastddsgen', required: get_option('peers'))
if not fastrtps.found() or not fastcdr.found() or not fastddsgen.found()
  subdir_done()
endif

generated = custom_target(
  input: samples_idl,
  output: ['samples.cxx', 'samplesPubSubTypes.cxx', 'samples.h', 'samplesPubSubTypes.h'],
  command: [fastddsgen, '-replace', '-ppDisable', '-d', '@OUTDIR@', '@INPUT@'],
)
types = static_library(
  'fastdds-samples',
  generated,
  override_options: ['warning_level=0', 'werror=false'],
  build_by_default: false,
)
foreach name, parts : {'perf': ['fastdds.cpp', rival_dep], 'swarm': ['swarm.cpp', swarm_rival_dep]}
  executable(
    'fastdds-' + name,
    parts[0],
    generated[2],
    generated[3],
    dependencies: [parts[1], fastrtps, fastcdr],
    link_with: types,
    build_by_default: false,
  )
endforeach

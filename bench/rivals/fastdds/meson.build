fastrtps = cpp.find_library('fastrtps', has_headers: 'fastrtps/config.h', required: get_option('peers'))
fastcdr = cpp.find_library('fastcdr', has_headers: 'fastcdr/Cdr.h', required: get_option('peers'))
fastddsgen = find_program('fastddsgen', required: get_option('peers'))
if not fastrtps.found() or not fastcdr.found() or not fastddsgen.found()
  subdir_done()
endif

generated = custom_target(
  input: keyed_seq_idl,
  output: ['keyed_seq.cxx', 'keyed_seqPubSubTypes.cxx', 'keyed_seq.h', 'keyed_seqPubSubTypes.h'],
  command: [fastddsgen, '-replace', '-ppDisable', '-d', '@OUTDIR@', '@INPUT@'],
)
executable(
  'fastdds-perf',
  'fastdds.cpp',
  generated[2],
  generated[3],
  dependencies: [rival_dep, fastrtps, fastcdr],
  link_with: static_library(
    'fastdds-keyed-seq',
    generated,
    override_options: ['warning_level=0', 'werror=false'],
    build_by_default: false,
  ),
  build_by_default: false,
)

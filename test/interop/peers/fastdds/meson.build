fastdds_samples = custom_target(
  input: samples_idl,
  output: [
    'samples.cxx',
    'samplesPubSubTypes.cxx',
    'samples.h',
    'samplesPubSubTypes.h',
    'samplesTypeObject.cxx',
    'samplesTypeObject.h',
  ],
  # Content filters need the type objects.
  command: [fastddsgen, '-replace', '-ppDisable', '-typeobject', '-d', '@OUTDIR@', '@INPUT@'],
)

fastdds_peer = executable(
  'fastdds-peer',
  'adapter.cpp',
  fastdds_samples[2],
  fastdds_samples[3],
  dependencies: [peer_driver_dep, fastdds_dep],
  override_options: ['optimization=1'],
  link_with: static_library(
    'fastdds-samples',
    fastdds_samples,
    dependencies: fastdds_dep,
    override_options: generated_code_options + ['optimization=0'],
  ),
)

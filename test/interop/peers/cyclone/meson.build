cyclone_samples = custom_target(
  input: samples_idl,
  output: ['samples.c', 'samples.h'],
  command: [idlc, '-o', '@OUTDIR@', '@INPUT@'],
)

cyclone_peer = executable(
  'cyclone-peer',
  'adapter.cpp',
  cyclone_samples[1],
  dependencies: [peer_driver_dep, cyclone_dep],
  override_options: ['optimization=1'],
  link_with: static_library(
    'cyclone-samples',
    cyclone_samples,
    dependencies: cyclone_dep,
    override_options: generated_code_options,
  ),
)

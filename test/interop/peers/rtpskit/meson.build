rtpskit_peer = executable(
  'rtpskit-peer',
  'adapter.cpp',
  dependencies: [peer_driver_dep, rtpskit_dep],
  override_options: ['optimization=1', 'b_ndebug=false'],
)

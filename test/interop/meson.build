subdir('peers')
subdir('ros2')

interop_programs = {
  'INTEROP_RTPSKIT': rtpskit_peer,
  'INTEROP_CYCLONE': cyclone_peer,
  'INTEROP_FASTDDS': fastdds_peer,
  'INTEROP_PERF': perf_program,
  'INTEROP_SPY': spy_program,
  'INTEROP_ANNOUNCER': announcer_program,
  'INTEROP_VERDICTS': verdicts_program,
}
interop_env = environment({'PYTHONDONTWRITEBYTECODE': '1'} + firmware_env)
foreach variable, built : interop_programs + ros2_programs
  interop_env.set(variable, built.full_path())
endforeach

test(
  'interop',
  pytest,
  args: [
    meson.current_source_dir(),
    # The tests mostly wait, so more of them run at once than there are cores.
    '--numprocesses=8',
    '--basetemp=@0@'.format(meson.current_build_dir() / 'runs'),
    '--junitxml=@0@'.format(meson.project_build_root() / 'results' / 'interop.xml'),
  ],
  env: interop_env,
  depends: [rtpskit_peer, cyclone_peer, fastdds_peer, perf_program, spy_program, announcer_program, verdicts_program, firmware_parts, ros2_parts],
  suite: 'peers',
  is_parallel: false,
  timeout: 900,
)

subdir('load')

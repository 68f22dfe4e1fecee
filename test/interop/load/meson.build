flood = executable('flood', 'flood.cpp', dependencies: rtpskit_dep, override_options: ['optimization=1'])

load_env = interop_env
load_env.set('INTEROP_FLOOD', flood.full_path())
load_programs = [rtpskit_peer, cyclone_peer, fastdds_peer, flood]

# ASan maps far more memory than the test's cap allows.
if get_option('b_sanitize') == 'none'
  test(
    'flood',
    pytest,
    args: [
      files('flood.py'),
      '--basetemp=@0@'.format(meson.current_build_dir() / 'runs'),
      '--junitxml=@0@'.format(meson.project_build_root() / 'results' / 'flood.xml'),
    ],
    env: load_env,
    depends: load_programs,
    suite: 'peers',
    is_parallel: false,
    timeout: 400,
  )
endif

# For `run`. As benchmarks they stay out of `meson test`.
foreach name : ['flood', 'soak']
  benchmark(
    'long_' + name,
    pytest,
    args: [files(name + '.py'), '--capture=tee-sys', '--basetemp=@0@'.format(meson.current_build_dir() / name + '-run')],
    env: load_env,
    depends: load_programs,
    timeout: 0,
  )
endforeach

rtpskit_gen = find_program('./rtpskit-gen')
meson.override_find_program('rtpskit-gen', rtpskit_gen)

if meson.is_subproject()
  subdir_done()
endif

# Python finds the package beside the script that the link leads to, so the installed tree can be moved.
gen_dir = get_option('datadir') / 'rtpskit' / 'gen'
install_data('rtpskit-gen', install_dir: gen_dir, install_mode: 'rwxr-xr-x')
install_subdir('rtpskit_gen', install_dir: gen_dir, exclude_directories: '__pycache__')

bin_to_prefix = ''
foreach _ : get_option('bindir').split('/')
  bin_to_prefix += '../'
endforeach
install_symlink('rtpskit-gen', install_dir: get_option('bindir'), pointing_to: bin_to_prefix + gen_dir / 'rtpskit-gen')

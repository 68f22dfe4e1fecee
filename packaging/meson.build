# Both descriptions find the headers from their own place, so an installed tree can be moved.
fs = import('fs')
if fs.is_absolute(get_option('includedir')) or fs.is_absolute(get_option('datadir'))
  error('includedir and datadir must be inside the prefix')
endif
data_to_prefix = '.'
foreach _ : get_option('datadir').split('/')
  data_to_prefix = data_to_prefix / '..'
endforeach

package = {
  'VERSION': meson.project_version(),
  'BOOST_VERSION': boost_version,
  'DATA_TO_INCLUDE': data_to_prefix.substring(2) / get_option('includedir'),
}

configure_file(
  input: 'rtpskit.pc.in',
  output: '@BASENAME@',
  configuration: package,
  install_dir: get_option('datadir') / 'pkgconfig',
)

foreach template : ['rtpskit-config.cmake.in', 'rtpskit-config-version.cmake.in']
  configure_file(
    input: template,
    output: '@BASENAME@',
    configuration: package,
    install_dir: get_option('datadir') / 'cmake' / 'rtpskit',
  )
endforeach

firmware_images = []
firmware_folder = ''
if not has_lwip
  message('The lwIP tests are left out. They need its source: run scripts/get-lwip.')
  subdir_done()
endif

# Never built for the host, but listed, so that clang-tidy finds their flags.
static_library(
  'firmware-sources',
  [board_sources, '../../examples/firmware/firmware.cpp', 'images/echo.cpp'],
  include_directories: board_includes,
  dependencies: rtpskit_dep,
  build_by_default: false,
)

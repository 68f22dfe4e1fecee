# What test/interop/test_firmware.py needs.
firmware_parts = []
firmware_env = {}
if not has_lwip
  message('The lwIP tests are left out. They need its source: run scripts/get-lwip.')
  subdir_done()
endif

# Never built for the host, but listed, so that clang-tidy finds their flags.
static_library(
  'firmware-sources',
  [board_sources, '../../examples/firmware/firmware.cpp', 'images/echo.cpp', size_image_source],
  ['../../examples/firmware/ros2_base.cpp',],
  include_directories: board_includes,
  implicit_include_directories: false,  # The lwipopts.h beside this file is not theirs.
  dependencies: rtpskit_dep,
  build_by_default: false,
)

lwip_test = executable(
  'lwip_test',
  ['transport_test.cpp', 'tasks_test.cpp', 'port.cpp', lwip.get_variable('sources')],
  include_directories: lwip.get_variable('headers'),
  dependencies: [rtpskit_dep, catch_dep],
  override_options: test_options,
)
test('lwip', lwip_test, timeout: 120)

# Sanitizers would make no difference to the images.
cross_tools = [find_program('arm-none-eabi-g++', required: false), find_program('qemu-system-arm', required: false)]
if cross_tools[0].found() and cross_tools[1].found() and get_option('b_sanitize') == 'none'
  firmware_images = custom_target(
    output: 'cortex-m4',
    command: [
      find_program('../../examples/firmware/build'),
      '@OUTPUT@',
      'ros2-base.elf',
      'test/lwip/images/echo.elf',
      'test/lwip/images/echo-smallest.elf',
      'test/lwip/images/echo-fragments.elf',
    ],
    build_always_stale: true,
  )
  firmware_parts = [firmware_images]
  firmware_env = {'INTEROP_FIRMWARE': firmware_images.full_path() / 'test/lwip/images'}
endif

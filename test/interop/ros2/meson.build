ros_idl = files('ros.idl')
stand_in_main = static_library('stand-in-main', 'main.cpp', dependencies: fmt_dep, override_options: test_options)

subdir('cyclone')
subdir('fastdds')

caller = executable('ros-caller', 'caller.cpp', dependencies: rtpskit_dep, override_options: test_options)

ros2_programs = {}
ros2_parts = []
foreach name, program : ros2_examples + {
  'fibonacci': fibonacci_program,
  'ros_cyclone': cyclone_node,
  'ros_fastdds': fastdds_node,
  'ros_caller': caller,
}
  ros2_programs += {'INTEROP_' + name.to_upper(): program}
  ros2_parts += program
endforeach

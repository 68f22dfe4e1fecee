ros2_examples = {'first_node': executable('first_node', 'first_node.cpp', dependencies: rtpskit_dep)}
fibonacci_program = executable('rtpskit-fibonacci', 'fibonacci.cpp', dependencies: [rtpskit_dep, yaml_dep])
foreach name : ['talker', 'listener', 'add_server', 'add_client']
  ros2_examples += {
    name: executable('rtpskit-' + name.replace('_', '-'), name + '.cpp', dependencies: program_deps),
  }
endforeach

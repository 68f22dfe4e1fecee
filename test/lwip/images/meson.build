foreach name, flags : {'echo.elf': [], 'echo-fragments.elf': ['-DFRAGMENTS']}
  executable(
    name,
    'echo.cpp',
    cpp_args: flags,
    dependencies: board_dep,
    link_depends: linker_script,
    build_by_default: false,
  )
endforeach

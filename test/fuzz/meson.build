# `run` builds the fuzzers, and test/unit/fuzz_corpus_test.cpp replays the targets. This keeps the glue compiling.
static_library(
  'fuzzer',
  'fuzzer.cpp',
  cpp_args: ['-DFUZZ_HEADER="messages.hpp"', '-DFUZZ_TARGET=Messages'],
  dependencies: rtpskit_dep,
  override_options: test_options,
)

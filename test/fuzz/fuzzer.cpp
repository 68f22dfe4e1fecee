// Gives libFuzzer the target FUZZ_TARGET, from the header FUZZ_HEADER.

#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <fstream>
#include FUZZ_HEADER

/// Writes the starting corpus into the folder FUZZ_CORPUS, if that is set.
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const char* folder = std::getenv("FUZZ_CORPUS");
  if (folder == nullptr) return 0;
  int count = 0;
  for (const fuzz::Bytes& input : fuzz::FUZZ_TARGET::corpus()) {
    const auto path = std::filesystem::path{folder} / ("start-" + std::to_string(++count));
    std::ofstream{path, std::ios::binary} << fuzz::text_of(input);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  // Processor time, since libFuzzer's own timeout also runs while a busy machine does other things.
  const std::clock_t start = std::clock();
  fuzz::FUZZ_TARGET::run({data, size});
  fuzz::require(std::clock() - start < CLOCKS_PER_SEC, "the input is slow");
  return 0;
}

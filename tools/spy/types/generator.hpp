#pragma once

// Runs `rtpskit-gen`, which has the project's only parser of IDL.

#include <spawn.h>
#include <sys/wait.h>
#include <filesystem>
#include <memory>
#include <rtpskit/core/text.hpp>
#include <sstream>
#include "../console.hpp"

namespace rtpskit::spy {

inline constexpr const char* generator_name = "rtpskit-gen";

/// Takes one stream of a child. Unlike a pipe it never fills, so nobody need read it meanwhile.
class CapturedStream {
 public:
  CapturedStream() {
    if (file_ == nullptr)
      throw std::system_error{errno, std::generic_category(), "cannot make a temporary file"};
  }

  int descriptor() const { return ::fileno(file_.get()); }

  std::string text() const {
    std::string all(static_cast<std::size_t>(::lseek(descriptor(), 0, SEEK_END)), '\0');
    std::rewind(file_.get());
    all.resize(std::fread(all.data(), 1, all.size(), file_.get()));
    return all;
  }

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{std::tmpfile(), std::fclose};
};

/// The one beside the spy is of the spy's version. A bare name is sought on `PATH`.
inline std::string generator_path() {
  std::error_code error;
  const std::filesystem::path spy = std::filesystem::read_symlink("/proc/self/exe", error);
  const std::filesystem::path beside = spy.parent_path() / generator_name;
  return !error && std::filesystem::exists(beside, error) ? beside.string() : generator_name;
}

/// Returns its standard output, or nothing if it has failed. Its errors and warnings are printed.
inline std::optional<std::string> run_generator(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), generator_path());
  std::vector<char*> argv(arguments.size() + 1);
  std::ranges::transform(arguments, argv.begin(), [](std::string& each) { return each.data(); });
  const CapturedStream output;
  const CapturedStream messages;
  posix_spawn_file_actions_t streams;
  ::posix_spawn_file_actions_init(&streams);
  ::posix_spawn_file_actions_adddup2(&streams, output.descriptor(), STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&streams, messages.descriptor(), STDERR_FILENO);
  pid_t child = 0;
  const int error =
      ::posix_spawnp(&child, arguments.front().c_str(), &streams, nullptr, argv.data(), environ);
  ::posix_spawn_file_actions_destroy(&streams);
  if (error != 0) {
    throw std::system_error{error, std::generic_category(),
                            fmt::format("IDL needs {} beside the spy or on PATH, and Python 3; cannot run {}",
                                        generator_name, arguments.front())};
  }
  int status = 0;
  while (::waitpid(child, &status, 0) < 0 && errno == EINTR) ::kill(child, SIGTERM);
  std::istringstream lines{messages.text()};
  for (std::string line; std::getline(lines, line);) print_note(printable(line));
  return status == 0 ? std::optional{output.text()} : std::nullopt;
}

}  // namespace rtpskit::spy

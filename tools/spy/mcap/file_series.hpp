#pragma once

#include <filesystem>
#include <memory>
#include <regex>
#include "file.hpp"

namespace rtpskit::mcap {

/// Makes the files of one recording: a single one, or for `run.mcap` the numbered `run_0001.mcap` and so on.
class FileSeries {
 public:
  struct Options {
    std::filesystem::path path;
    bool overwrites = false;
    bool is_numbered = false;
    /// How many of the latest files remain. Empty keeps all.
    std::optional<std::size_t> keep{};
  };

  explicit FileSeries(Options options) : options_{std::move(options)} {}

  /// `number` counts from 1.
  std::string path_of(std::uint64_t number) const {
    if (!options_.is_numbered) return options_.path;
    return std::filesystem::path{options_.path}.replace_filename(
        fmt::format("{}_{:04}{}", options_.path.stem().string(), number, options_.path.extension().string()));
  }

  /// A file that has, or in time would have, the name of one of these. A ring may have left only late
  /// numbers.
  std::optional<std::string> find_existing() const {
    namespace fs = std::filesystem;
    // What is wrong with the folder shows when the first file is opened.
    std::error_code ignored;
    if (fs::exists(path_of(1), ignored)) return path_of(1);
    if (!options_.is_numbered) return std::nullopt;
    static const std::regex numbered{R"(.*_(\d{4,19}))"};
    for (const fs::path& file : fs::directory_iterator{fs::absolute(path_of(1)).parent_path(), ignored}) {
      const std::string stem = file.stem();
      std::smatch found;
      if (!std::regex_match(stem, found, numbered)) continue;
      if (const fs::path own = path_of(std::stoull(found[1])); own.filename() == file.filename()) return own;
    }
    return std::nullopt;
  }

  /// Deletes the oldest file that it has made, if there would be too many. It throws `std::system_error`.
  std::shared_ptr<File> open_next() {
    auto file = std::make_shared<File>(path_of(++opened_),
                                       O_WRONLY | O_CREAT | (options_.overwrites ? O_TRUNC : O_EXCL));
    if (options_.keep && opened_ > *options_.keep) {
      const std::string oldest = path_of(opened_ - *options_.keep);
      // The user may have moved it to safety.
      if (::unlink(oldest.c_str()) != 0 && errno != ENOENT)
        throw std::system_error{errno, std::generic_category(), "cannot delete " + oldest};
    }
    return file;
  }

 private:
  Options options_;
  std::uint64_t opened_ = 0;
};

}  // namespace rtpskit::mcap

#pragma once

// Finds the `.msg`, `.srv`, `.action` and `.idl` files that `--types` names.

#include <fmt/format.h>
#include <filesystem>
#include <set>
#include <vector>

namespace rtpskit::spy {

class TypePaths {
 public:
  using Path = std::filesystem::path;

  /// Each is a file, or a folder with such files at any depth. One that has none is a
  /// `std::invalid_argument`.
  explicit TypePaths(const std::vector<std::string>& paths) {
    for (const std::string& path : paths) {
      try {
        if (!add(std::filesystem::absolute(path).lexically_normal())) {
          throw std::invalid_argument{fmt::format(
              "--types {}: no PACKAGE/msg/NAME.msg is there, no .srv or .action file, and no .idl file",
              path)};
        }
      } catch (const std::filesystem::filesystem_error& error) {
        throw std::invalid_argument{fmt::format("--types {}: {}", path, error.code().message())};
      }
    }
  }

  /// ROS's interface files of all three kinds. Those of an earlier path come first.
  const std::vector<Path>& msg_files() const { return msg_files_; }

  /// What has `rtpskit-gen` read the IDL files with those options. Empty if there are no such files.
  std::vector<std::string> generator_arguments(std::vector<std::string> options) const {
    if (idl_files_.empty()) return {};
    for (const Path& folder : idl_folders_) options.push_back("-I" + folder.string());
    options.insert(options.end(), idl_files_.begin(), idl_files_.end());
    return options;
  }

 private:
  static bool is_interface_folder(const Path& folder) {
    const Path kind = folder.filename();
    return kind == "msg" || kind == "srv" || kind == "action";
  }

  static bool is_interface_file(const Path& file) {
    return is_interface_folder(file.parent_path()) &&
           file.extension() == '.' + file.parent_path().filename().string();
  }

  /// False if it has no such file.
  bool add(const Path& path) {
    namespace fs = std::filesystem;
    const bool is_file = fs::is_regular_file(path);
    if (is_file && path.extension() == ".idl") {
      idl_files_.insert(path);
      return true;
    }
    if (is_file && path.extension() != ".msg") {
      if (!is_interface_file(path)) return false;
      msg_files_.push_back(path);
      // A service or an action may use its package's messages.
      if (const Path messages = path.parent_path().parent_path() / "msg"; fs::is_directory(messages))
        add(messages);
      return true;
    }
    std::set<Path> messages;
    bool has_idl = false;
    // A package's other messages come with any one, which may use them.
    for (const Path& file : fs::recursive_directory_iterator{is_file ? path.parent_path() : path,
                                                             fs::directory_options::skip_permission_denied}) {
      if (is_interface_file(file)) messages.insert(file);
      if (is_file || file.extension() != ".idl" || is_passed_over(file, path)) continue;
      idl_files_.insert(file);
      has_idl = true;
    }
    msg_files_.insert(msg_files_.end(), messages.begin(), messages.end());
    if (has_idl) idl_folders_.push_back(path);
    return has_idl || !messages.empty();
  }

  /// ROS makes IDL of every interface, which would take long to parse and says no more than the `.msg` files
  /// do. What is hidden, or is in a folder that colcon has made, is often a copy that defines its names
  /// again.
  static bool is_passed_over(const Path& file, Path folder) {
    const auto has = [](const Path& place, const char* name) {
      std::error_code unreadable;
      return std::filesystem::exists(place / name, unreadable);
    };
    for (const Path& step : file.lexically_relative(folder)) {
      folder /= step;
      if (step.string().starts_with('.') || has(folder, "COLCON_IGNORE")) return true;
    }
    return is_interface_folder(file.parent_path()) && has(file.parent_path().parent_path(), "package.xml");
  }

  std::vector<Path> msg_files_;
  std::set<Path> idl_files_;
  std::vector<Path> idl_folders_;
};

}  // namespace rtpskit::spy

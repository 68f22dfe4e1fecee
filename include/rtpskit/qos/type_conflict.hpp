#pragma once

// The report of two sample types that have one name, but cannot be matched.

#include <string>

namespace rtpskit {

/// The first place where the types of a writer and a reader disagree. All of it is safe to print.
struct TypeConflict {
  /// Such as `member pose.speed`, or `extensibility of swarm::Pose`.
  std::string subject;
  /// What the writer's type has there, such as `float`, `absent` or `final`.
  std::string at_writer;
  /// What the reader's type has there.
  std::string at_reader;
  /// What to change.
  std::string cure;

  /// Compares all four.
  friend bool operator==(const TypeConflict&, const TypeConflict&) = default;
};

/// Returns all four in one line.
inline std::string to_string(const TypeConflict& conflict) {
  return conflict.subject + " is " + conflict.at_writer + " at the writer but " + conflict.at_reader +
         " at the reader: " + conflict.cure;
}

}  // namespace rtpskit

#pragma once

// The exception by which the transports of a host report that a participant or endpoint cannot be set up.

#include <rtpskit/core/result.hpp>
#include <stdexcept>
#include <string>
#include <string_view>

namespace rtpskit {

/// What the UDP and simulated transports throw when a participant or an endpoint cannot be set up.
class SetupError : public std::runtime_error {
 public:
  /// `subject` names what could not be set up, and begins the text of `what()`.
  SetupError(Error error, std::string_view subject)
      : std::runtime_error{printable(subject) + ": " + message(error)}, error_{error} {}

  /// Returns the cause.
  Error error() const { return error_; }

 private:
  // Replaces control characters. The subject may be the name that was refused, and a NUL in it would cut
  // `what()` short.
  static std::string printable(std::string_view subject) {
    std::string text{subject};
    for (char& letter : text) {
      if (static_cast<unsigned char>(letter) < 0x20 || letter == 0x7f) letter = '?';
    }
    return text;
  }

  Error error_;
};

}  // namespace rtpskit

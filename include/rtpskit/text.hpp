#pragma once

// Every `to_string`, and `<<` for whatever has one.

#include <iosfwd>
#include <rtpskit/discovery/peer_table.hpp>
#include <rtpskit/history/sample_info.hpp>
#include <rtpskit/qos/text.hpp>

namespace rtpskit {

/// The reason in a few words, such as "lease expired".
inline std::string to_string(LossReason reason) {
  return detail::name_of(reason, "lease expired", "said farewell", "displaced", "stopped answering",
                         "restarted");
}

/// The state in a few words, such as "no writers".
inline std::string to_string(InstanceState state) {
  return detail::name_of(state, "alive", "disposed", "no writers");
}

/// Prints whatever has a `to_string` in rtpskit.
template <class Traits, class Value>
  requires(!std::is_arithmetic_v<Value>) && requires(const Value& value) { rtpskit::to_string(value); }
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out, const Value& value) {
  return out << rtpskit::to_string(value);
}

}  // namespace rtpskit

#pragma once

// Writers and readers of any type in ros.idl. Samples cross the pipe as hexadecimal CDR, and pass through the
// vendor's own codec for the type in both directions. harness/ros_node.py makes services and actions of them.

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <array>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

/// The structs of ros.idl that an endpoint can have. Each vendor makes a table of its generated code from it.
#define FOR_EACH_STRUCT(X)                                                                         \
  X(Time), X(Log), X(Empty), X(GoalStatusArray), X(Feedback), X(GoalRequest), X(GoalResponse),     \
      X(ResultRequest), X(ResultResponse), X(CancelRequest), X(CancelResponse), X(ParameterEvent), \
      X(NameList), X(ValueList), X(TypeList), X(DescriptorList), X(ParameterList), X(SetResults),  \
      X(AtomicResult), X(ListRequest), X(ListResponse), X(TransitionEvent), X(ChangeRequest),      \
      X(ChangeResponse), X(CurrentState), X(States), X(Transitions), X(TypeRequest), X(TypeResponse)

namespace stand_in {

using Guid = std::array<std::uint8_t, 16>;
using Bytes = std::vector<std::uint8_t>;

template <class Range>
std::string hex(const Range& bytes) {
  return fmt::format("{:02x}", fmt::join(std::begin(bytes), std::end(bytes), ""));
}

/// The words of the commands `writer` and `reader`. An endpoint is reliable and keeps 100 samples.
struct EndpointOptions {
  bool is_writer;
  std::string topic;
  std::string type_name;
  std::string idl_struct;
  /// `volatile` or `transient_local`.
  std::string durability;
  std::string user_data;
};

inline constexpr int history_depth = 100;

/// Holds at most one endpoint for each topic.
class Endpoints {
 public:
  virtual ~Endpoints() = default;

  /// Fast DDS prints `opened TOPIC GUID`, since its requests name their reply reader.
  virtual void open(const EndpointOptions& options) = 0;
  /// The GUID and the number are the related sample identity, which only Fast DDS sends.
  virtual void write(const std::string& topic, Bytes payload, const Bytes& related_guid,
                     std::uint64_t related_number) = 0;
  /// Prints `matched TOPIC COUNT` for each change, and `sample TOPIC PAYLOAD` for each sample. Fast DDS adds
  /// the sample's sequence number, and the GUID and number of its related sample identity.
  virtual void step() = 0;

 protected:
  static void report_matches(const std::string& topic, std::int64_t count, std::int64_t& reported) {
    if (std::exchange(reported, count) != count) fmt::print("matched {} {}\n", topic, count);
  }
};

}  // namespace stand_in

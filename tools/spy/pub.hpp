#pragma once

#include <rtpskit/features/ownership.hpp>
#include <rtpskit/xtypes/from_json.hpp>
#include "topic_type.hpp"

namespace rtpskit::spy {

/// A payload on a topic with a key. No key hash travels with it, so each reader finds the key by itself.
struct KeyedPayload : Raw<> {};

}  // namespace rtpskit::spy

template <>
struct rtpskit::Codec<rtpskit::spy::KeyedPayload> : Codec<Raw<>> {
  static KeyHash key_hash(const Raw<>& /*sample*/) { return {}; }
  static Result<std::size_t> key_size(const Raw<>& /*sample*/, Representation /*as*/) {
    return std::size_t{0};
  }
  static void serialize_key(const Raw<>& /*sample*/, Representation /*as*/, ByteSpan /*out*/) {}
  static Result<> deserialize_key(ByteView /*payload*/, Raw<>& /*sample*/) { return {}; }
};

namespace rtpskit::spy {

/// Publishes one sample, once or at a rate, with a writer that is made after `model`.
template <class Sample>
class Publication {
 public:
  Publication(Session& session, const GraphEndpoint& model, Representation as)
      : session_{session},
        topic_{model.topic_name},
        writer_{session.node, topic_,
                WriterOptions{.type_name = model.type_name, .partitions = partitions(), .representation = as},
                Ownership{.kind = model.qos.ownership}} {}

  int run(const Sample& sample) {
    const Request& request = session_.request;
    await_readers();
    if (writer_.matched() == 0) {
      print_note(fmt::format("No reader matches. Check --partition, and run `{} why` meanwhile.", spy_name));
      if (!request.rate) return 1;
    }
    const std::uint64_t count =
        request.count.value_or(request.rate ? std::numeric_limits<std::uint64_t>::max() : 1);
    const std::chrono::duration<double> period{request.rate ? 1 / *request.rate : 0};
    std::uint64_t written = 0;
    for (Duration due = session_.elapsed(); written < count && session_.run_until(due); ++written) {
      if (const auto result = writer_.write(sample); !result)
        throw std::runtime_error{to_string(result.error())};
      // After a pause, such as Ctrl-Z, it does not catch up in a burst.
      due = std::max(due + std::chrono::duration_cast<Duration>(period), session_.elapsed() - longest_lag);
    }
    const Result<> delivered = writer_.wait_acknowledged(discovery_time);
    print_note(fmt::format("Published {} to {}.", count_of(written, "sample"),
                           count_of(writer_.matched(), "reader")));
    if (!delivered) print_note(fmt::format("Not all were delivered: {}.", to_string(delivered.error())));
    return delivered ? 0 : 1;
  }

 private:
  static constexpr Duration longest_lag = std::chrono::milliseconds{100};
  /// The other participants answer within this time of the first, unless a datagram is lost.
  static constexpr Duration settling_time = std::chrono::milliseconds{500};

  PartitionNames partitions() const {
    PartitionNames names;
    for (const std::string& name : session_.request.partitions) (void)names.push_back(name);
    return names;
  }

  /// A sample that is written before a reader has matched would miss it.
  void await_readers() {
    const Duration start = session_.elapsed();
    const GraphEndpoint own{writer_.description()};
    session_.run([&] {
      const auto expected =
          std::ranges::count_if(session_.whole_graph().pairs_with(own), &GraphPair::matches);
      const bool has_all = expected > 0 && writer_.matched() >= static_cast<std::size_t>(expected);
      return session_.elapsed() < start + (has_all ? settling_time : discovery_time);
    });
  }

  Session& session_;
  std::string topic_;
  ::rtpskit::Writer<Sample, KeepLast<256, TransientLocal>, Reliable, Udp, Ownership> writer_;
};

inline int pub(Session& session) {
  Json value;
  try {
    value = Json::parse(session.request.sample);
  } catch (const Json::exception& error) {
    // Its text starts with the exception's id, in brackets.
    const std::string_view cause = error.what();
    throw std::invalid_argument{fmt::format("JSON:{}", cause.substr(cause.find(' ')))};
  }
  const std::optional<TypedEndpoint> found = await_type(session);
  if (!found) return 1;
  const GraphEndpoint& model = found->endpoint;
  const Representation as = model.qos.representations.contains(Representation::xcdr1) ? Representation::xcdr1
                                                                                      : Representation::xcdr2;
  KeyedPayload sample;
  if (const auto problem = xtypes::from_json(*found->type, value, as, sample.bytes))
    throw std::invalid_argument{to_string(*problem)};
  if (has_key(model.guid.entity)) return Publication<KeyedPayload>{session, model, as}.run(sample);
  return Publication<Raw<>>{session, model, as}.run(sample);
}

}  // namespace rtpskit::spy

#pragma once

#include "key_hash.hpp"
#include "obstacles.hpp"
#include "raw_writer.hpp"
#include "topic_type.hpp"
#include "values.hpp"

namespace rtpskit::spy {

/// What a writer announces that is to reach the readers of `other`'s topic. It borrows from that.
inline EndpointData writer_beside(const GraphEndpoint& other) {
  return {other.guid,
          other.topic_name,
          other.type_name,
          {},
          Qos{.depth = 256,
              .reliability = ReliabilityKind::reliable,
              .durability = DurabilityKind::transient_local,
              .ownership = other.qos.ownership,
              .representations = representation_for(other.qos)}};
}

/// Publishes one sample, once or at a rate.
inline int publish(Session& session, RawWriter& writer, ByteView payload, const KeyHash& instance) {
  const Request& request = session.request;
  if (await_readers(session, {&writer}) == 0) {
    print_note("No reader matches.");
    const Graph& graph = session.whole_graph();
    for (const GraphPair& pair : graph.pairs_with(GraphEndpoint{writer.core().description()})) {
      for (const Obstacle& obstacle : obstacles_of(pair, graph)) {
        print_note(fmt::format("  {} is {} here but {} at reader {}", obstacle.policy, obstacle.at_writer,
                               obstacle.at_reader, to_string(pair.reader.guid)));
      }
    }
    if (!request.rate) return 1;
  }
  const std::uint64_t count =
      request.count.value_or(request.rate ? std::numeric_limits<std::uint64_t>::max() : 1);
  const std::chrono::duration<double> period{request.rate ? 1 / *request.rate : 0};
  Timetable timetable{session};
  std::uint64_t written = 0;
  for (; written < count && timetable.await(std::chrono::duration_cast<Duration>(period * written));
       ++written) {
    if (const auto result = writer.write(payload, instance); !result)
      throw std::runtime_error{to_string(result.error())};
  }
  const Result<> delivered = writer.core().wait_acknowledged(discovery_time);
  print_note(fmt::format("Published {} to {}.", count_of(written, "sample"),
                         count_of(writer.core().matched(), "reader")));
  if (!delivered && delivered.error() != Error::no_reader)
    print_note(fmt::format("Not all were delivered: {}.", to_string(delivered.error())));
  return delivered ? 0 : 1;
}

inline int pub(Session& session) {
  const Json value = parse_json(session.request.sample);
  const std::optional<TypedEndpoint> found = await_type(session);
  if (!found) return 1;
  EndpointData model = writer_beside(found->endpoint);
  // rmw_cyclonedds warns of a publisher without its type's hash.
  const std::string user_data = type_hash_entry_of(found->endpoint);
  model.user_data = bytes_of(user_data);
  const std::vector<std::uint8_t> payload = payload_of(*found->type, value, representation_for(model.qos));
  PartitionNames partitions;
  for (const std::string& name : session.request.partitions) (void)partitions.push_back(name);
  RawWriter writer{
      session,
      model,
      partitions,
      {found->type.get(), CdrDialect::standard, representation_for(model.qos) == Representation::xcdr2}};
  return publish(session, writer, payload, KeyHasher{*found->type}.of_sample(payload).value_or(KeyHash{}));
}

}  // namespace rtpskit::spy

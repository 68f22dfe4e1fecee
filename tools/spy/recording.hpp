#pragma once

// How DDS is stored in MCAP. A channel stands for one writer, and a message is a sample's payload. What MCAP
// has no field for is in the channel's metadata, and in a private record. docs/recording.md describes both.

#include <boost/algorithm/hex.hpp>
#include <regex>
#include <rtpskit/xtypes/idl.hpp>
#include <rtpskit/xtypes/type_assembler.hpp>
#include <rtpskit/xtypes/type_information.hpp>
#include "console.hpp"
#include "mcap/records.hpp"
#include "names.hpp"
#include "ros2msg.hpp"

namespace rtpskit::spy {

/// The private record. It gives the key hash of the message that follows it, or it ends an instance.
struct InstanceRecord {
  static constexpr mcap::Opcode opcode = mcap::Opcode::first_private;

  void write(mcap::Output out) const {
    out.record(opcode, channel_id, log_time, static_cast<std::uint8_t>(kind), ByteView{key_hash.bytes}, key);
  }

  static InstanceRecord read(mcap::Input in) {
    InstanceRecord record{in.number<std::uint16_t>(), in.number<std::uint64_t>(),
                          ChangeKind{in.number<std::uint8_t>()}};
    if (record.kind > ChangeKind::disposed_and_unregistered)
      throw mcap::Malformed{"a change is of no known kind"};
    std::ranges::copy(in.bytes(sizeof(KeyHash)), record.key_hash.bytes.begin());
    record.key = in.rest();
    return record;
  }

  std::uint16_t channel_id = 0;
  std::uint64_t log_time = 0;
  ChangeKind kind = ChangeKind::alive;
  /// Zero in the end of an instance whose hash is unknown.
  KeyHash key_hash{};
  /// The payload with the key fields, if the end came with one.
  ByteView key{};
};

inline constexpr const char* announcement_key = "rtps_writer_data";
inline constexpr const char* type_objects_key = "xtypes_type_objects";
inline constexpr const char* dialect_key = "cdr_dialect";
/// By the values of `CdrDialect`.
inline constexpr std::array<std::string_view, 3> dialect_names{"standard", "fast_cdr", "cyclone"};

inline bool is_ros_publisher(const EndpointData& writer) {
  return ros2::ros_topic_of(writer.topic_name) && ros2::ros_type_of(writer.type_name);
}

/// A writer's QoS as rosbag2 has it, with the numbers of rmw's enums. JSON is YAML.
inline std::string offered_qos_profiles(const Qos& qos) {
  const auto time_of = [](Duration length) {
    constexpr Duration::rep billion = 1'000'000'000;
    return Json{{"sec", length.count() / billion}, {"nsec", length.count() % billion}};
  };
  const Json profile{{"history", qos.history == HistoryKind::keep_last ? 1 : 2},
                     {"depth", qos.depth},
                     {"reliability", qos.reliability == ReliabilityKind::reliable ? 1 : 2},
                     {"durability", qos.durability != DurabilityKind::volatile_ ? 1 : 2},
                     {"deadline", time_of(qos.deadline)},
                     {"lifespan", time_of(qos.lifespan)},
                     {"liveliness", static_cast<int>(qos.liveliness) + 1},
                     {"liveliness_lease_duration", time_of(qos.liveliness_lease)},
                     {"avoid_ros_namespace_conventions", false}};
  // Some parsers of YAML need the space after a colon that only the indented form has.
  return Json::array({profile}).dump(0);
}

/// Without its id. Empty if there is nothing to say.
inline std::optional<mcap::Schema> schema_for(const EndpointData& writer, const xtypes::Type* type) {
  if (is_ros_publisher(writer)) {
    const std::string name = ros_type_label(writer);
    // `ros2 bag play` needs the name, and no more.
    if (type == nullptr) return mcap::Schema{0, name, "", ""};
    if (const auto text = Ros2MsgPrinter::print(*type)) return mcap::Schema{0, name, "ros2msg", *text};
  }
  if (type == nullptr) return std::nullopt;
  // Foxglove's parser takes no name that begins with `::`.
  static const std::regex from_root{R"(([ <(])::)"};
  return mcap::Schema{0, type->name, "omgidl", std::regex_replace(xtypes::to_idl(*type), from_root, "$1")};
}

/// Without its ids.
inline mcap::Channel channel_for(const EndpointData& writer, const xtypes::Type* type, CdrDialect dialect) {
  mcap::Channel channel{0, 0, topic_label(writer.topic_name), "cdr"};
  std::vector<std::uint8_t> announcement(*Codec<EndpointData>::size(writer, {}));
  Codec<EndpointData>::serialize(writer, {}, announcement);
  channel.metadata[announcement_key] = hex(announcement);
  if (dialect != CdrDialect::standard)
    channel.metadata[dialect_key] = dialect_names.at(static_cast<std::size_t>(dialect));
  if (type != nullptr) {
    using namespace xtypes::detail;
    std::vector<std::string> objects;
    for (const TypeObject& object : TypeObjectWriter::objects_of(*type, Equivalence::complete))
      objects.push_back(hex(object.bytes));
    channel.metadata[type_objects_key] = fmt::format("{}", fmt::join(objects, " "));
  }
  if (is_ros_publisher(writer)) {
    channel.topic = ros2::ros_topic_of(writer.topic_name)->name;
    channel.metadata["offered_qos_profiles"] = offered_qos_profiles(writer.qos);
    channel.metadata["topic_type_hash"] = printable(type_hash_in(writer.user_data));
  }
  return channel;
}

/// What `channel_for` has stored.
class RecordedWriter {
 public:
  /// It throws `mcap::Malformed`.
  explicit RecordedWriter(const mcap::Channel& channel)
      : endpoint{endpoint_in(channel)}, dialect{dialect_in(channel)} {
    using namespace xtypes::detail;
    std::map<TypeId, Bytes> objects;
    std::optional<TypeId> root;
    const auto listed = channel.metadata.find(type_objects_key);
    for (std::string_view rest = listed != channel.metadata.end() ? listed->second : std::string_view{};
         !rest.empty();) {
      const Bytes object = from_hex(ros2::detail::pop_part(rest, ' '));
      const TypeId id = objects.emplace(TypeId::of(Equivalence::complete, object), object).first->first;
      if (!root) root = id;
    }
    if (!root) return;
    const auto assembler = std::make_shared<TypeAssembler>(*root);
    while (!assembler->missing().empty()) {
      const auto next = objects.find(*assembler->missing().begin());
      if (next == objects.end() || !assembler->add(next->first, next->second)) break;
    }
    if (assembler->type() == nullptr) throw mcap::Malformed{"its type objects are malformed"};
    type = {assembler, assembler->type()};
    is_type_as_announced = read_type_information(endpoint.type_information).complete == root;
  }

  GraphEndpoint endpoint;
  CdrDialect dialect;
  /// Null if it was unknown.
  std::shared_ptr<const xtypes::Type> type;
  /// False if the writer announced no type, or one with more than `xtypes::Type` holds. To announce this one
  /// could then keep its readers away.
  bool is_type_as_announced = false;

 private:
  static std::vector<std::uint8_t> from_hex(std::string_view text) try {
    std::vector<std::uint8_t> bytes;
    boost::algorithm::unhex(text.begin(), text.end(), std::back_inserter(bytes));
    return bytes;
  } catch (const boost::algorithm::hex_decode_error&) {
    throw mcap::Malformed{"its metadata is not hex"};
  }

  static CdrDialect dialect_in(const mcap::Channel& channel) {
    const auto found = channel.metadata.find(dialect_key);
    if (found == channel.metadata.end()) return CdrDialect::standard;
    const auto* name = std::ranges::find(dialect_names, found->second);
    if (name == dialect_names.end()) throw mcap::Malformed{fmt::format("its {} is unknown", dialect_key)};
    return static_cast<CdrDialect>(name - dialect_names.begin());
  }

  static GraphEndpoint endpoint_in(const mcap::Channel& channel) {
    const auto found = channel.metadata.find(announcement_key);
    if (found == channel.metadata.end())
      throw mcap::Malformed{
          fmt::format("it was not recorded by {}, and has no {}", spy_name, announcement_key)};
    const std::vector<std::uint8_t> bytes = from_hex(found->second);
    EndpointData data;
    if (!Codec<EndpointData>::deserialize(bytes, data) || !is_writer(data.guid.entity))
      throw mcap::Malformed{fmt::format("its {} is malformed", announcement_key)};
    return GraphEndpoint{data};
  }
};

}  // namespace rtpskit::spy

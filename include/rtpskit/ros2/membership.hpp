#pragma once

// Makes a writer or reader an endpoint of a ROS node: resolves its name, announces its type hash in its user
// data, and lists it in the context's graph message.

#include <rtpskit/endpoint/composition.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/node_registry.hpp>

namespace rtpskit::ros2::detail {

/// `typehash=RIHS01_...;`, or nothing for a type that states no hash. It also checks the type.
template <class Message>
inline constexpr auto hash_entry = [] {
  static_assert(bool{ros_type_of(Topic<Message>::type_name)},
                "this is no ROS type: Topic<T>::type_name must be like \"std_msgs::msg::dds_::String_\"");
  static_assert(!std::is_empty_v<Message>,
                "ROS cannot read an empty struct: give it std::uint8_t structure_needs_at_least_one_member");
  BoundedString<type_hash_size + 10> entry;
  if constexpr (requires { Topic<Message>::type_hash; }) {
    constexpr std::string_view hash = Topic<Message>::type_hash;
    static_assert(hash.size() == type_hash_size && hash.starts_with("RIHS01_") &&
                      hash.find_first_not_of("0123456789abcdef", 7) == std::string_view::npos,
                  "Topic<T>::type_hash must be RIHS01_ and 64 hexadecimal digits");
    Name text;
    append(text, {"typehash=", hash, ";"});
    (void)entry.assign(text);
  }
  return entry;
}();

/// The feature that lists an endpoint under its node, and announces its user data.
struct Membership {
  /// The endpoint's node, which is null for the endpoints of the graph topic.
  LocalNode* node = nullptr;
  /// The user data to announce, which must outlive the endpoint.
  std::string_view user_data{};
  /// The name as the user gave it, and what is wrong with that.
  std::string_view name{};
  Error problem = Error::none;

  template <class Part>
  class InEither final : Part {
    RTPSKIT_REQUIRE(features, Part);

   public:
    template <class AnyHost, class Options>
    InEither(AnyHost host, const Options& /*options*/, const Membership& settings)
        : endpoint_{host.endpoint()}, user_data_{settings.user_data}, settings_{&settings} {
      host.add(*this);
      if (settings.node == nullptr) host.make_incidental();
    }
    InEither(const InEither&) = delete;
    InEither& operator=(const InEither&) = delete;
    ~InEither() { NodeRegistry::remove(entry_); }

   private:
    Error problem(std::string_view& subject) const override {
      subject = settings_->name;
      if (settings_->problem != Error::none || settings_->node == nullptr) return settings_->problem;
      const NodeRegistry& registry = *settings_->node->registry;
      return registry.has_room_for(gid_size(registry.distro())) ? Error::none : Error::graph_too_large;
    }

    void describe(EndpointData& data) const override { data.user_data = bytes_of(user_data_); }

    void on_open() override {
      entry_.id = endpoint_.guid().entity;
      if (settings_->node != nullptr) NodeRegistry::add(*settings_->node, entry_);
    }

    const Endpoint& endpoint_;
    std::string_view user_data_;
    /// The settings, which are valid only while the endpoint is being made.
    const Membership* settings_;
    LocalEndpoint entry_;
  };

  template <class Traits>
  using InWriter = InEither<WriterPart>;
  template <class Traits>
  using InReader = InEither<ReaderPart>;
};

/// The DDS topic that a node means by a ROS name. Make one as a temporary in the endpoint's initializer.
struct ResolvedName {
  ResolvedName(LocalNode& node, std::string_view name, Channel channel) : membership{&node, {}, name} {
    membership.problem =
        node.registry != nullptr ? expand(name, node.full_name, topic).error() : Error::closed;
    // After an error the prefix alone serves as the DDS name: the membership refuses it, and says why.
    if (membership.problem != Error::none) (void)topic.resize(0);
    to_dds_topic(topic, channel);
  }

  const Membership& announcing(std::string_view user_data) {
    membership.user_data = user_data;
    return membership;
  }

  Name topic;
  Membership membership;
};

/// Returns the user data by which that node's endpoints announce their type.
template <class Message>
std::string_view hash_entry_for(const LocalNode& node) {
  return node.registry != nullptr && has_type_hashes(node.registry->distro()) ? hash_entry<Message>.view()
                                                                              : "";
}

}  // namespace rtpskit::ros2::detail

#pragma once

// Makes a writer or reader an endpoint of a ROS node: resolves its name, announces its type hash in its user
// data, and lists it in the context's graph message.

#include <rtpskit/endpoint/composition.hpp>
#include <rtpskit/ros2/interface.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/node_registry.hpp>

namespace rtpskit::ros2::detail {

/// The feature that lists an endpoint under its node, and announces its user data.
struct Membership {
  /// The endpoint's node, which is null for the endpoints of the graph topic.
  LocalNode* node = nullptr;
  /// The user data to announce, which must outlive the endpoint.
  std::string_view user_data{};
  /// The name as the user gave it, and what is wrong with that.
  std::string_view name{};
  Error problem = Error::none;
  /// Every node has this topic, so a match on it says nothing of which peers matter.
  bool is_incidental = node == nullptr;
  /// For the `BodyTranscoder` of an untyped writer.
  [[no_unique_address]] IfEnabled<Capability::hosted, Recode> recode = nullptr;
  [[no_unique_address]] IfEnabled<Capability::hosted, std::size_t> header_words = 0U;
  [[no_unique_address]] IfEnabled<Capability::hosted, EndpointTypes> types = EndpointTypes{};

  template <class Part>
  class InEither final : Part {
    RTPSKIT_REQUIRE(features, Part);

   public:
    template <class AnyHost, class Options>
    InEither(AnyHost host, const Options& /*options*/, const Membership& settings)
        : endpoint_{host.endpoint()},
          user_data_{settings.user_data},
          settings_{&settings},
          transcoder_{host, settings.recode, settings.header_words} {
      host.add(*this);
      if (settings.is_incidental) host.make_incidental();
      if constexpr (is_hosted) *entry_.types = settings.types;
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
    [[no_unique_address]] OnlyIf<is_hosted && std::same_as<Part, WriterPart>, BodyTranscoder> transcoder_;
  };

  template <class Traits>
  using InWriter = InEither<WriterPart>;
  template <class Traits>
  using InReader = InEither<ReaderPart>;
};

/// Sets `full` to the name that a node means by `name`, after any remapping.
inline Error resolve(const LocalNode& node, std::string_view name, Channel channel, Name& full) {
  if (node.registry == nullptr) return Error::closed;
  const Error problem = expand(name, node.full_name, full).error();
  const NodeArguments* arguments = node.registry->arguments();
  return problem == Error::none && arguments != nullptr
             ? arguments->remap(node.full_name, channel, full).error()
             : problem;
}

/// Returns the first of `errors` that is not `Error::none`, or that.
template <class... Errors>
Error first_error(Errors... errors) {
  Error first = Error::none;
  (void)(((first = errors) != Error::none) || ...);
  return first;
}

/// Returns the user data by which that node's endpoints announce their type.
inline std::string_view hash_entry_for(const LocalNode& node, const Interface& type) {
  return node.registry != nullptr && has_type_hashes(node.registry->distro()) ? type.hash_entry : "";
}

/// Returns the hash by which that node's endpoints announce their whole service, or nothing.
inline std::string_view service_hash_for(const LocalNode& node, const ServiceInterface& type) {
  const KnownType* known = type.known;
  const bool has_hash = known != nullptr && known->type_hash != nullptr;
  return has_hash && node.registry != nullptr && node.registry->announces_service_hashes() ? known->type_hash
                                                                                           : "";
}

/// The DDS topic that a node means by a ROS name. Make one as a temporary in the endpoint's initializer.
struct ResolvedName {
  ResolvedName(LocalNode& node, std::string_view name, Channel channel) : membership{&node, {}, name} {
    membership.problem = resolve(node, name, channel, topic);
    // After an error the prefix alone serves as the DDS name: the membership refuses it, and says why.
    if (membership.problem != Error::none) (void)topic.resize(0);
    to_dds_topic(topic, channel);
  }

  /// Returns the membership of a topic's endpoint.
  const Membership& announcing(const Interface& type) {
    membership.user_data = hash_entry_for(*membership.node, type);
    membership.recode = type.recode;
    membership.types = EndpointTypes{type.known};
    return membership;
  }

  Name topic;
  Membership membership;
};

}  // namespace rtpskit::ros2::detail

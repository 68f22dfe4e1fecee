#pragma once

#include <rtpskit/dispatch/dispatcher.hpp>
#include <rtpskit/endpoint/options.hpp>

namespace rtpskit {

/// What writers and readers share: their names, and joining and leaving a participant.
class NamedEndpoint : public Endpoint {
 protected:
  struct Identity {
    std::string_view topic_name;
    std::string_view type_name;
    std::span<const std::string_view> partitions;
    EntityId id;
    EntityKind kind;
  };

  NamedEndpoint() = default;
  ~NamedEndpoint() = default;

  /// `problem` is what the caller has found wrong with its options. The outcome is in `error()`.
  void open(Dispatcher& dispatcher, Slots<std::uint8_t>& names, const Identity& identity, Error problem) {
    // Built-in endpoints are known by their ids, and are never announced.
    if (problem == Error::none && !is_builtin(identity.id)) problem = copy_names(names, identity);
    error_ = problem != Error::none ? problem : dispatcher.add(*this, identity.id, identity.kind).error();
  }

  /// The most derived destructor calls it, while the machine and the storage still exist.
  void close() {
    if (dispatcher_ != nullptr) dispatcher_->remove(*this);
  }

  void describe_names(EndpointData& data) const {
    const auto* text = reinterpret_cast<const char*>(names_.data());
    data.topic_name = {text, topic_size_};
    data.type_name = {text + topic_size_, type_size_};
    wire::FieldReader partitions{names_.subspan(std::size_t{topic_size_} + type_size_), native_order};
    data.partitions = Partitions{partitions};
  }

  /// A built-in writer may have nothing to announce.
  static Error check(const Identity& identity, const HistoryLimits& limits) {
    const bool has_room = limits.max_samples > 0 && limits.max_instances > 0 && limits.max_bytes > 0;
    return has_room || is_builtin(identity.id) ? Error::none : Error::invalid_limits;
  }

 private:
  static bool is_valid(std::string_view name) {
    return name.size() <= max_name_size && name.find('\0') == std::string_view::npos;
  }

  Error copy_names(Slots<std::uint8_t>& memory, const Identity& identity) {
    if (identity.topic_name.empty() || identity.type_name.empty() || !is_valid(identity.topic_name) ||
        !is_valid(identity.type_name) || !std::ranges::all_of(identity.partitions, is_valid)) {
      return Error::invalid_name;
    }
    wire::FieldWriter measured;
    if (!identity.partitions.empty()) Partitions::write(measured, identity.partitions);
    const std::size_t text_size = identity.topic_name.size() + identity.type_name.size();
    if (!memory.grow_to(text_size + measured.size())) return Error::names_too_long;

    std::ranges::copy(identity.type_name, std::ranges::copy(identity.topic_name, memory.data()).out);
    wire::FieldWriter partitions{memory.span().subspan(text_size, measured.size())};
    Partitions::write(partitions, identity.partitions);
    names_ = memory.span().first(text_size + measured.size());
    topic_size_ = static_cast<std::uint8_t>(identity.topic_name.size());
    type_size_ = static_cast<std::uint8_t>(identity.type_name.size());
    return Error::none;
  }

  /// The topic name, the type name, and the serialized partitions if there are any.
  ByteView names_;
  std::uint8_t topic_size_ = 0;
  std::uint8_t type_size_ = 0;
};

}  // namespace rtpskit

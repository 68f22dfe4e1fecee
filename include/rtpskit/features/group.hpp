#pragma once

// What `Publisher` and `Subscriber` share: a GUID, the PRESENTATION QoS, and the digest by which RTPS names a
// set of writers.

#include <rtpskit/cdr/md5.hpp>
#include <rtpskit/endpoint/composition.hpp>

namespace rtpskit {

/// The PRESENTATION QoS of a publisher or subscriber.
struct Presentation {
  /// The changes that are ordered or coherent together: one writer's for `instance` and `topic`, and one
  /// publisher's for `group`.
  AccessScope access_scope = AccessScope::instance;
  /// Whether a coherent set is delivered only when it is complete.
  bool coherent_access = false;
  /// Whether the changes within the scope are delivered in the order in which they were written.
  bool ordered_access = false;
};

namespace detail {

/// The base of publishers and subscribers. A group that is destroyed before its endpoints moves into storage
/// that one of them has set aside, and from there into another when that one is destroyed. So the endpoints
/// keep their shared state without an allocation.
class Group {
 public:
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;

  /// Returns the group's GUID, whose entity id its endpoints announce.
  const Guid& guid() const { return guid_; }

 protected:
  Group(Dispatcher& dispatcher, EntityKind kind, const Presentation& presentation)
      : guid_{dispatcher.self().prefix, dispatcher.new_entity_id(kind)}, presentation_{presentation} {}
  ~Group() = default;

  /// Selects the constructor that takes over from a group that is ending.
  struct TakeOver {};
  Group(TakeOver /*tag*/, const Group& ending) : guid_{ending.guid_}, presentation_{ending.presentation_} {}

  /// What a group knows of each member, open or not.
  template <class Derived>
  struct Membership : Link<Group> {
    Membership(Derived& joined, std::optional<Derived>& room) : group{&joined}, group_storage{room} {}

    Derived* group;
    /// Where the group can move. The storage must outlive the member.
    std::optional<Derived>& group_storage;
  };

  template <class Derived>
  static void move_into_member(Derived& ending, List<Membership<Derived>, Group>& memberships) {
    if (memberships.empty()) return;
    Derived& successor = memberships.front()->group_storage.emplace(TakeOver{}, ending);
    while (Membership<Derived>* membership = memberships.front()) successor.add_member(*membership);
  }

  const Presentation& presentation() const { return presentation_; }

  void describe(EndpointData& data) const {
    data.group = guid_.entity;
    data.qos.access_scope = presentation_.access_scope;
    data.qos.coherent_access = presentation_.coherent_access;
    data.qos.ordered_access = presentation_.ordered_access;
  }

  template <class AnyHost>
  Error check_member(AnyHost& host) const {
    return host.participant.guid().prefix == guid_.prefix ? Error::none : Error::foreign_group;
  }

 private:
  Guid guid_;
  Presentation presentation_;
};

/// Returns the GroupDigest_t (RTPS 2.3 §9.3.2.5) of the writers that `for_each_writer(visit)` visits. It uses
/// selection sort, which needs no memory but is quadratic in the writers.
template <class ForEachWriter>
std::uint32_t digest_of_writers(ForEachWriter for_each_writer) {
  // The specification orders ids as little-endian signed numbers.
  const auto rank = [](EntityId id) {
    return std::int64_t{
        static_cast<std::int32_t>(boost::endian::endian_reverse(static_cast<std::uint32_t>(id)))};
  };
  cdr::detail::Md5 md5;
  const auto add = [&](std::uint32_t word) {
    std::array<std::uint8_t, 4> bytes{};
    store(bytes.data(), word, ByteOrder::big);
    md5.update(bytes);
  };
  std::uint32_t count = 0;
  for_each_writer([&](EntityId /*id*/) { ++count; });
  add(count);
  for (std::optional<EntityId> previous; count > 0; --count) {
    std::optional<EntityId> next;
    for_each_writer([&](EntityId id) {
      if ((!previous || rank(id) > rank(*previous)) && (!next || rank(id) < rank(*next))) next = id;
    });
    add(static_cast<std::uint32_t>(next.value_or(EntityId::unknown)));
    previous = next;
  }
  return load<std::uint32_t>(md5.finish().data(), ByteOrder::big);
}

}  // namespace detail
}  // namespace rtpskit

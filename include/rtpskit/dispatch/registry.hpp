#pragma once

// A participant's own endpoints: the list of them, their entity ids, and pointers to them that stay safe
// while the user's callbacks destroy some.

#include <rtpskit/dispatch/endpoint.hpp>

namespace rtpskit::detail {

class Registry {
 public:
  /// Follows an endpoint across the user's callbacks. If that is destroyed, a `cursor` moves to the next one
  /// and any other watch becomes null.
  struct Watch : Link<> {
    Watch([[maybe_unused]] Registry& owner, Endpoint* watched, bool is_cursor = false)
        : endpoint{watched}, cursor{is_cursor} {
      if constexpr (may_be_watched) owner.watches_->push_back(*this);
    }
    /// Follows nothing.
    Watch() = default;
    Watch(Watch&& other) noexcept : endpoint{other.endpoint}, cursor{other.cursor} {
      if (other.linked()) List<Watch>::insert_before(other, *this);
    }

    Endpoint* endpoint = nullptr;
    bool cursor = false;
  };

  const List<Endpoint, Registered>& endpoints() const { return endpoints_; }

  void add(Endpoint& endpoint) { endpoints_.push_back(endpoint); }

  /// Call `end_watches_of` first, unless the endpoint has only just been added.
  static void remove(Endpoint& endpoint) { List<Endpoint, Registered>::remove(endpoint); }

  void end_watches_of([[maybe_unused]] const Endpoint& endpoint) {
    if constexpr (may_be_watched) {
      for (Watch& watch : *watches_) {
        if (watch.endpoint == &endpoint) watch.endpoint = watch.cursor ? endpoints_.next(endpoint) : nullptr;
      }
    }
  }

  /// `visit(endpoint)` returns whether to go on. It may run callbacks that make and destroy any endpoint.
  template <class Visit>
  void for_each(Visit visit) {
    if constexpr (may_be_watched) {
      Watch next{*this, endpoints_.front(), true};
      while (Endpoint* endpoint = next.endpoint) {
        next.endpoint = endpoints_.next(*endpoint);
        if (!visit(*endpoint)) return;
      }
    } else {
      for (Endpoint& endpoint : endpoints_) {
        if (!visit(endpoint)) return;
      }
    }
  }

  EntityId new_entity_id(EntityKind kind) {
    EntityId id = EntityId::unknown;
    while (id == EntityId::unknown || !claim(id)) id = make_entity_id(++last_key_, kind);
    return id;
  }

  /// False if an endpoint has that id. Linear in the endpoints, unless the id is higher than all before it.
  bool claim(EntityId id) {
    if (enabled<Capability::fast_paths> && !is_builtin(id) && key_of(id) > highest_key_) {
      highest_key_ = key_of(id);
      return true;
    }
    return endpoints_.find_if([&](const Endpoint& one) { return one.guid().entity == id; }) == nullptr;
  }

  /// The highest sequence number that a writer with a chosen id had when it left.
  SequenceNumber highest_used_number() const { return highest_used_number_; }
  void note_used_numbers(SequenceNumber last) { highest_used_number_ = std::max(highest_used_number_, last); }

 private:
  /// Without `closing`, only an endpoint that could not be set up ever leaves, and nothing watches that.
  static constexpr bool may_be_watched = enabled<Capability::closing>;

  static std::uint32_t key_of(EntityId id) { return static_cast<std::uint32_t>(id) >> 8U; }

  List<Endpoint, Registered> endpoints_;
  [[no_unique_address]] OnlyWith<Capability::closing, List<Watch>> watches_;
  SequenceNumber highest_used_number_;
  std::uint32_t last_key_ = 0;
  /// The highest of all ids that were ever in use, but for the built-in ones.
  [[no_unique_address]] IfEnabled<Capability::fast_paths, std::uint32_t> highest_key_ = 0U;
};

}  // namespace rtpskit::detail

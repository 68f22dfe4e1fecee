#pragma once

// The interface between the `Liveliness` feature of endpoints and the Writer Liveliness Protocol in
// `discovery/wlp.hpp`, which may not include each other.

#include <rtpskit/core/guid.hpp>
#include <rtpskit/core/list.hpp>
#include <rtpskit/qos/qos.hpp>

namespace rtpskit::detail {

/// The Writer Liveliness Protocol, as the endpoints' features see it.
class LivelinessProtocol {
 public:
  /// A writer with a finite lease.
  struct Asserted : Link<> {
    LivelinessKind kind = LivelinessKind::automatic;
    Duration lease = infinite;
  };

  /// A reader, or a writer that wants to know when its own participant asserts.
  class Listener : public Link<> {
   public:
    /// That participant has asserted its writers of this kind and weaker ones. It must not run the user's
    /// code.
    virtual void on_assertion(const GuidPrefix& participant, LivelinessKind kind, Instant now) = 0;

   protected:
    ~Listener() = default;
  };

  virtual void add(Asserted& writer) = 0;
  void add(Listener& listener) { listeners_.push_back(listener); }

  /// The application has shown that it is alive.
  void assert_participant(Instant now) {
    if (has_manual_writers_) on_manual_assertion(now);
  }

 protected:
  ~LivelinessProtocol() = default;

  virtual void on_manual_assertion(Instant now) = 0;

  void tell_listeners(const GuidPrefix& participant, LivelinessKind kind, Instant now) const {
    for (Listener& listener : listeners_) listener.on_assertion(participant, kind, now);
  }

  bool has_manual_writers_ = false;

 private:
  List<Listener> listeners_;
};

}  // namespace rtpskit::detail

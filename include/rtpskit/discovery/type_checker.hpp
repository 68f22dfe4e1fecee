#pragma once

// What discovery asks about sample types, in a participant that has the type lookup service.

#include <memory>
#include <rtpskit/discovery/peer_table.hpp>
#include <rtpskit/qos/matching.hpp>

namespace rtpskit::detail {

struct TypeVerdict {
  enum class State : std::uint8_t {
    settled,
    /// A type is being fetched.
    pending,
    /// A type has not come in time, so the pair is matched by name. The type may still come.
    overdue,
  };

  State state = State::settled;
  /// Null unless the types keep the two apart.
  std::shared_ptr<const TypeConflict> conflict{};

  PolicySet conflicts() const { return conflict != nullptr ? bit_of(QosPolicyId::type_consistency) : 0; }
};

class TypeChecker {
 public:
  /// Compares the types of any two endpoints, and starts to fetch them if that is needed.
  virtual TypeVerdict check(const EndpointData& writer, const EndpointData& reader) = 0;

  /// True once after a verdict that was not settled may have changed.
  virtual bool take_news() = 0;

  /// That peer has left. If it returns, it is asked anew.
  virtual void forget(const GuidPrefix& peer) = 0;

  /// Whether that peer is sent our endpoints' type information in another form than it is stored, or not at
  /// all; and the change that it needs.
  virtual bool adapts_for(const Peer& peer) const = 0;
  virtual void adapt(EndpointData& local, const Peer& peer) const = 0;

 protected:
  ~TypeChecker() = default;
};

}  // namespace rtpskit::detail

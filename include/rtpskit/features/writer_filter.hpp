#pragma once

// Writer-side filtering (RTPS 2.3 §8.4.7.5, `is_relevant`). Each reader's filter is evaluated once for each
// change, when that is written or when the reader is matched, and the change keeps one bit for each reader.
// The machine sends a GAP in place of a change whose bit is set.

#include <bit>
#include <rtpskit/endpoint/composition.hpp>

namespace rtpskit::detail {

/// Withholds samples from the first 64 readers that filter. Further readers filter for themselves.
///
/// Each match has a `Predicate`. Its `bool configure(const EndpointData&, const VendorQuirks&)` returns
/// whether that reader filters. Its `bool passes(const CacheChange&, const void* sample)` evaluates the
/// filter; `sample` may be null.
template <class Predicate>
class WriterFilter : WriterPart, WriterHooks {
 public:
  struct PerMatch {
    Predicate predicate;
    /// The reader's bit in each change, or 0 while it does not filter.
    std::uint64_t bit = 0;
  };
  using PerChange = std::uint64_t;

 protected:
  WriterFilter(WriterHost host, bool has_settings)
      : machine_{host.machine()}, readers_{machine_}, withheld_{host.cache()}, has_settings_{has_settings} {
    host.add(*this);
    machine_.sender().add(*this);
  }
  ~WriterFilter() = default;

 private:
  Error problem(std::string_view& /*subject*/) const final {
    return has_settings_ ? Error::setting_of_other_role : Error::none;
  }

  /// A changed filter applies to what is written from then on.
  void on_match(Proxy& proxy, const EndpointData& remote, bool is_new) final {
    PerMatch& reader = is_new ? readers_.emplace(proxy) : readers_[proxy];
    // These readers need every change, to know who owns an instance or that a set is complete.
    if (remote.qos.ownership == OwnershipKind::exclusive || remote.qos.coherent_access) return;
    if (!reader.predicate.configure(remote, *proxy.peer->quirks) || reader.bit != 0) return;
    reader.bit = ~used_ & (used_ + 1);
    used_ |= reader.bit;
    const WriterCache& cache = machine_.cache();
    for (CacheChange* change = cache.find_from({1}); change != nullptr;
         change = cache.find_from(change->sequence_number + 1)) {
      withheld_[*change] &= ~reader.bit;
      if (is_new && proxy.durable) evaluate(proxy, *change, nullptr);
    }
  }

  void on_release(Proxy& proxy) final {
    used_ &= ~readers_[proxy].bit;
    std::destroy_at(&readers_[proxy]);
  }

  void on_write(CacheChange& change, const void* sample, Instant /*now*/) final {
    withheld_.emplace(change, 0U);
    if (used_ == 0) return;
    for (const Proxy& proxy : machine_.proxies()) evaluate(proxy, change, sample);
  }

  void evaluate(const Proxy& proxy, const CacheChange& change, const void* sample) {
    PerMatch& reader = readers_[proxy];
    if (reader.bit != 0 && !change.is_marker() && !reader.predicate.passes(change, sample))
      withheld_[change] |= reader.bit;
  }

  bool is_relevant(const Proxy& reader, const CacheChange& change) final {
    const auto wants = [&](const Proxy& one) { return (withheld_[change] & readers_[one].bit) == 0; };
    if (wants(reader)) return true;
    // In a shared stream, the GAP would hide the change from the other readers too.
    return reader.peer->quirks->shares_stream_between_readers &&
           std::ranges::any_of(machine_.proxies(),
                               [&](const Proxy& other) { return other.peer == reader.peer && wants(other); });
  }

  WriterMachine& machine_;
  Annex<PerMatch> readers_;
  Annex<PerChange> withheld_;
  std::uint64_t used_ = 0;
  bool has_settings_;
};

}  // namespace rtpskit::detail

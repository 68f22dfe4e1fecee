#pragma once

#include <bit>
#include <rtpskit/endpoint/composition.hpp>

namespace rtpskit::detail {

/// Withholds samples from the readers that filter them out. Each is judged once, when it is written or when
/// the reader comes, and the verdicts are kept as one bit a reader. Readers past the first 64 filter for
/// themselves.
///
/// `Judge` is made for each match, and has `bool configure(const EndpointData&, const VendorQuirks&)`, which
/// says whether that reader filters, and `bool passes(const CacheChange&, const void* sample)`, whose sample
/// may be null.
template <class Judge>
class WriterFilter : WriterPart, WriterHooks {
 public:
  struct PerMatch {
    Judge judge;
    /// 0 while it does not filter.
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
    // Such readers must see everything, to know who owns an instance or that a set is whole.
    if (remote.qos.ownership == OwnershipKind::exclusive || remote.qos.coherent_access) return;
    if (!reader.judge.configure(remote, *proxy.peer->quirks) || reader.bit != 0) return;
    reader.bit = ~used_ & (used_ + 1);
    used_ |= reader.bit;
    const WriterCache& cache = machine_.cache();
    for (CacheChange* change = cache.find_from({1}); change != nullptr;
         change = cache.find_from(change->sequence_number + 1)) {
      withheld_[*change] &= ~reader.bit;
      if (is_new && proxy.durable) judge(proxy, *change, nullptr);
    }
  }

  void on_release(Proxy& proxy) final {
    used_ &= ~readers_[proxy].bit;
    std::destroy_at(&readers_[proxy]);
  }

  void on_write(CacheChange& change, const void* sample, Instant /*now*/) final {
    withheld_.emplace(change, 0U);
    if (used_ == 0) return;
    for (const Proxy& proxy : machine_.proxies()) judge(proxy, change, sample);
  }

  void judge(const Proxy& proxy, const CacheChange& change, const void* sample) {
    PerMatch& reader = readers_[proxy];
    if (reader.bit != 0 && !change.is_marker() && !reader.judge.passes(change, sample))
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

#pragma once

// The SAMPLE_LOST and SAMPLE_REJECTED listeners of DDS. The part compares the reader's counters with those
// that it last reported.

#include <rtpskit/endpoint/composition.hpp>

namespace rtpskit {

/// Callbacks for a reader's SAMPLE_LOST and SAMPLE_REJECTED statuses, which without it are only counted.
struct LossEvents {
  /// What a reader's `feature<LossEvents>()` returns.
  template <class Traits>
  class InReader final : detail::ReaderPart {
    RTPSKIT_REQUIRE(features, Traits);

   public:
    /// @cond INTERNAL
    InReader(detail::ReaderHost host, const ReaderOptions& /*options*/, LossEvents /*settings*/)
        : reader_{host.reader()} {
      host.add(*this);
    }
    /// @endcond

    /// Sets `function(const ReaderStatus&)`, which is called when `lost` has risen.
    template <class Function>
    void on_lost(Function function) {
      on_lost_.template assign<!Traits::Storage::is_fixed>(std::move(function));
    }

    /// Sets `function(const ReaderStatus&)`, which is called when `malformed`, `too_large` or `no_room` has
    /// risen.
    template <class Function>
    void on_rejected(Function function) {
      on_rejected_.template assign<!Traits::Storage::is_fixed>(std::move(function));
    }

   private:
    bool report_one() override {
      const ReaderStatus status = reader_.status();
      const std::uint32_t rejected = status.malformed + status.too_large + status.no_room;
      if (std::exchange(lost_, status.lost) != status.lost) {
        on_lost_(status);
      } else if (std::exchange(rejected_, rejected) != rejected) {
        on_rejected_(status);
      } else {
        return false;
      }
      return true;
    }

    const detail::ReaderCore& reader_;
    std::uint64_t lost_ = 0;
    std::uint32_t rejected_ = 0;
    detail::Callback<const ReaderStatus&> on_lost_;
    detail::Callback<const ReaderStatus&> on_rejected_;
  };
};

}  // namespace rtpskit

#pragma once

#include <rtpskit/endpoint/reader_core.hpp>

namespace rtpskit {

/// A sample's serialized bytes, still in its reader's storage. They take room there until this is destroyed,
/// which must be before the reader is.
class LoanedPayload {
 public:
  LoanedPayload() = default;
  LoanedPayload(ReaderCore& reader, StoredSample& stored) : reader_{&reader}, stored_{&stored} {
    reader.cache_->lend(stored);
  }
  LoanedPayload(LoanedPayload&& other) noexcept
      : reader_{other.reader_}, stored_{std::exchange(other.stored_, nullptr)} {}

  LoanedPayload& operator=(LoanedPayload&& other) noexcept {
    const LoanedPayload returned{std::move(*this)};
    reader_ = other.reader_;
    stored_ = std::exchange(other.stored_, nullptr);
    return *this;
  }

  ~LoanedPayload() {
    if (stored_ == nullptr) return;
    reader_->cache_->take_back(*stored_);
    reader_->resume();
  }

  /// With the encapsulation header. Empty for a notice.
  ByteView bytes() const { return stored_ != nullptr ? stored_->payload() : ByteView{}; }

 private:
  ReaderCore* reader_ = nullptr;
  StoredSample* stored_ = nullptr;
};

template <class Sample>
struct Received {
  Sample sample;
  SampleInfo info;
};

/// The sample's `std::span` and `std::string_view` fields point into the payload.
template <class Sample>
struct Loan : Received<Sample> {
  LoanedPayload payload;
};

}  // namespace rtpskit

#pragma once

// What `take` and `loan` return. A loan keeps a sample's payload in its reader's storage, so that the sample
// may point into it.

#include <rtpskit/endpoint/reader_core.hpp>

namespace rtpskit {

/// A sample's serialized bytes, still in its reader's storage. They take room there until this is destroyed.
/// A loan from the heap may outlive its reader; one from fixed storage must not.
class LoanedPayload : public detail::Link<> {
 public:
  /// @cond INTERNAL
  /// The open loans of one reader.
  template <bool IsOnHeap>
  struct Ledger : detail::List<LoanedPayload> {
    Ledger() = default;
    Ledger(const Ledger&) = delete;
    Ledger& operator=(const Ledger&) = delete;
    ~Ledger() {
      if (!IsOnHeap && !empty())
        detail::fail(
            "a loan outlives its reader, which holds its bytes: destroy the loan first, or use the heap");
      while (LoanedPayload* loan = IsOnHeap ? pop_front() : nullptr) {
        loan->reader_ = nullptr;
        // Any heap pool can free the block of another.
        loan->free_orphan_ = [](detail::StoredSample* stored) { detail::HeapPool{}.destroy(stored); };
      }
    }
  };

  LoanedPayload() = default;
  LoanedPayload(detail::ReaderCore& reader, detail::List<LoanedPayload>& ledger, detail::StoredSample& stored)
      : reader_{&reader}, stored_{&stored} {
    reader.cache_->lend(stored);
    ledger.push_back(*this);
  }
  /// @endcond

  /// Takes the loan over, and leaves `other` empty.
  LoanedPayload(LoanedPayload&& other) noexcept { take_over(other); }

  /// Returns its own payload to the reader, and takes over that of `other`.
  LoanedPayload& operator=(LoanedPayload&& other) noexcept {
    const LoanedPayload returned{std::move(*this)};
    take_over(other);
    return *this;
  }

  /// Returns the payload to the reader, whose history then has its room again.
  ~LoanedPayload() {
    if (stored_ == nullptr) return;
    if (reader_ == nullptr) {
      free_orphan_(stored_);
      return;
    }
    reader_->cache_->take_back(*stored_);
    reader_->resume();
  }

  /// With the encapsulation header. Empty for a notice.
  ByteView bytes() const { return stored_ != nullptr ? stored_->payload() : ByteView{}; }
  /// `deserialize_in` needs it to decode those bytes.
  CdrDialect dialect() const { return stored_ != nullptr ? stored_->dialect : CdrDialect{}; }

 private:
  void take_over(LoanedPayload& other) {
    reader_ = other.reader_;
    free_orphan_ = other.free_orphan_;
    stored_ = std::exchange(other.stored_, nullptr);
    if (!other.linked()) return;
    // An item is inserted by its neighbour alone, so any list will do.
    detail::List<LoanedPayload>{}.insert(&other, *this);
    other.unlink();
  }

  /// Null once the reader has ended.
  detail::ReaderCore* reader_ = nullptr;
  /// A pointer, so that firmware does not link the heap.
  void (*free_orphan_)(detail::StoredSample*) = nullptr;
  detail::StoredSample* stored_ = nullptr;
};

/// A sample that was taken from a reader, and belongs to the caller.
template <class Sample>
struct Received {
  /// The value. Only its key fields are set unless `info.valid_data`.
  Sample sample;
  /// Its writer, timestamp and instance.
  SampleInfo info;
};

/// A very large sample is on the heap, since this is returned in the caller's stack frame.
template <detail::TooLargeForStack Sample>
struct Received<Sample> {
 private:
  struct Empty {};
  std::unique_ptr<Sample> owned_;

 public:
  /// The value, which this object owns.
  Sample& sample = *owned_;
  /// Its writer, timestamp and instance.
  SampleInfo info;

  /// Allocates a default sample.
  Received() : Received{{}, {}} {}
  /// Allocates a default sample, with that information.
  Received(Empty /*sample*/, const SampleInfo& of) : owned_{std::make_unique<Sample>()}, info{of} {}
  /// Allocates a copy of the sample.
  Received(const Received& other) : owned_{std::make_unique<Sample>(other.sample)}, info{other.info} {}
  /// Takes the sample over without copying it.
  Received(Received&& other) noexcept
      : owned_{std::move(other.owned_)}, sample{other.sample}, info{other.info} {}
  ~Received() = default;

  /// Only a new object can bind `sample` anew.
  Received& operator=(Received other) noexcept {
    std::destroy_at(this);
    std::construct_at(this, std::move(other));
    return *this;
  }
};

/// The sample's `std::span` and `std::string_view` fields point into the payload.
template <class Sample>
struct Loan : Received<Sample> {
  /// Keeps the bytes in the reader's history until it is destroyed.
  LoanedPayload payload;
};

}  // namespace rtpskit

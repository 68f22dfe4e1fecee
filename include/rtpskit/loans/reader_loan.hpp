#pragma once

// A reader's `Loan` of a large plain sample, which is the payload itself where that came through shared
// memory.

#include <rtpskit/endpoint/loan.hpp>
#include <rtpskit/loans/in_place.hpp>

namespace rtpskit {

/// A large plain sample is read where its writer has put it, and so is constant. One that came in another way
/// is a copy.
template <detail::IsReadInPlace Sample>
struct Loan<Sample> {
 private:
  detail::InPlace<Sample> in_place_;
  std::conditional_t<detail::TooLargeForStack<Sample>, std::unique_ptr<Sample>, std::optional<Sample>> copy_;

  const Sample& restore(const detail::StoredSample& stored) {
    if (in_place_) return *in_place_;
    if constexpr (detail::TooLargeForStack<Sample>) {
      copy_ = std::make_unique<Sample>();
    } else {
      copy_.emplace();
    }
    detail::Decoder<Sample>::restore(stored, *copy_);
    return *copy_;
  }

 public:
  /// The value. Only its key fields are set unless `info.valid_data`.
  const Sample& sample;
  /// Its writer, timestamp and instance.
  SampleInfo info;
  /// Keeps the bytes in the reader's history until it is destroyed.
  LoanedPayload payload;

  /// @cond INTERNAL
  explicit Loan(detail::StoredSample& stored)
      : in_place_{stored.buffer.get()}, sample{restore(stored)}, info{detail::ReaderCache::show(stored)} {}
  /// @endcond

  /// Takes the loan over.
  Loan(Loan&& other) noexcept
      : in_place_{std::move(other.in_place_)},
        copy_{std::move(other.copy_)},
        sample{copy_ ? *copy_ : other.sample},
        info{other.info},
        payload{std::move(other.payload)} {}
  ~Loan() = default;

  /// Only a new object can bind `sample` anew.
  Loan& operator=(Loan other) noexcept {
    std::destroy_at(this);
    std::construct_at(this, std::move(other));
    return *this;
  }
};

}  // namespace rtpskit

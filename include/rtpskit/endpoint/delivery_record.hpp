#pragma once

#include <rtpskit/core/result.hpp>
#include <rtpskit/core/sequence_number.hpp>

namespace rtpskit::detail {

/// What a writer knows of samples that a reader will never get. A wait for acknowledgement reports all of it
/// that no earlier wait has, whenever it happened.
class DeliveryRecord {
 public:
  /// What a wait passes to `verdict`.
  std::uint64_t start_wait() const { return reported_; }

  /// For a wait whose matched readers have everything.
  Error verdict(std::uint64_t start) {
    if (std::exchange(unread_from_, {}).value != 0) note_failure(Error::no_reader);
    reported_ = failures_;
    return failures_ > start ? cause_ : Error::none;
  }

  void note_failure(Error cause) {
    ++failures_;
    cause_ = cause;
  }

  /// A reader that left behind is back, and can still get all that it lacks.
  void withdraw_failure() { failures_ -= failures_ > reported_ ? 1U : 0U; }

  /// The change was written while no reader was matched.
  void note_unread(SequenceNumber number) {
    if (unread_from_.value == 0) unread_from_ = number;
  }
  bool has_unread() const { return unread_from_.value != 0; }

  /// A new reader gets the changes from `first` on.
  void note_reader(SequenceNumber first) {
    if (first <= unread_from_) unread_from_ = {};
  }

 private:
  SequenceNumber unread_from_;
  std::uint64_t failures_ = 0;
  std::uint64_t reported_ = 0;
  Error cause_ = Error::none;
};

}  // namespace rtpskit::detail

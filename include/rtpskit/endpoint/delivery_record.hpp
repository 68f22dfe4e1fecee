#pragma once

// Decides whether a wait for acknowledgement may report success: not if a sample has missed a reader.

#include <algorithm>
#include <rtpskit/core/result.hpp>
#include <rtpskit/core/sequence_number.hpp>

namespace rtpskit::detail {

/// What a writer knows of samples that a reader will never get. A wait for acknowledgement reports all of it,
/// and so does each further wait, until something new is written.
class DeliveryRecord {
 public:
  /// For a wait whose matched readers have everything.
  Error verdict() {
    reported_ = noted_;
    has_verdict_ = true;
    return failures_ > 0 ? cause_ : has_unread() ? Error::no_reader : Error::none;
  }

  void note_write(SequenceNumber number, bool has_reader) {
    if (has_verdict_) {
      failures_ = std::min(failures_, noted_ - reported_);
      forgotten_ = reported_;
      unread_from_ = {};
      has_verdict_ = false;
    }
    if (!has_reader && !has_unread()) unread_from_ = number;
  }

  void note_failure(Error cause) {
    ++noted_;
    ++failures_;
    cause_ = cause;
  }

  /// Names the failure that is noted next.
  std::uint64_t next_failure() const { return noted_ + 1; }

  /// A reader that was left behind is back, and can still get all that it lacks.
  void withdraw(std::uint64_t failure) { failures_ -= failure > forgotten_ && failures_ > 0 ? 1U : 0U; }

  /// Whether a change was written while no reader was matched, and none has got it since.
  bool has_unread() const { return unread_from_.value != 0; }

  /// A volatile history has replaced that change, so no reader that is yet to come will get it.
  void note_replaced(SequenceNumber number) {
    if (has_unread() && number >= unread_from_) note_failure(Error::no_reader);
  }

  /// A new reader gets the changes from `first` on.
  void note_reader(SequenceNumber first) {
    if (first <= unread_from_) unread_from_ = {};
  }

 private:
  SequenceNumber unread_from_;
  /// Failures are numbered from 1: the latest, the latest in a verdict, and the latest that no longer counts.
  std::uint64_t noted_ = 0;
  std::uint64_t reported_ = 0;
  std::uint64_t forgotten_ = 0;
  /// How many count now.
  std::uint64_t failures_ = 0;
  Error cause_ = Error::none;
  bool has_verdict_ = false;
};

}  // namespace rtpskit::detail

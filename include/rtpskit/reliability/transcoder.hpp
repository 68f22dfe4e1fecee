#pragma once

// A history holds each change once, in the form that rtpskit reads. Where implementations do not agree on a
// form, a transcoder makes the one that a reader needs as the change is sent.

#include <rtpskit/history/writer_cache.hpp>
#include <rtpskit/reliability/message_sink.hpp>

namespace rtpskit::detail {

class Transcoder {
 public:
  /// The payload is valid until the next call, and empty if the change cannot be put in that reader's form.
  virtual ByteView payload_for(const CacheChange& change, const Addressee& to) = 0;
  virtual KeyHash key_hash_for(const CacheChange& change, const Addressee& /*to*/) { return change.key(); }
  /// Whether that reader must be sent the key hash with each sample, though it has not asked for it.
  virtual bool needs_key_hash(const Addressee& /*to*/) const { return false; }
  /// Whether that reader cannot share the DATA that carries a sample to others.
  virtual bool alters_samples_for(const Proxy& /*reader*/) const { return false; }
  /// A reader was sent a GAP for a change, since its form of that could not be made or sent.
  virtual void note_skipped() {}

  /// Some matched reader needs its samples altered.
  bool alters_for_any = false;
  /// Some reader at the multicast locator would misread the samples that the others are sent.
  bool alters_for_group = false;

 protected:
  ~Transcoder() = default;
};

}  // namespace rtpskit::detail

#pragma once

#include <rtpskit/reliability/writer_hooks.hpp>

namespace rtpskit::detail {

/// Gives a change in the form that a reader needs, where implementations do not agree on one. A history holds
/// each change once, in the form that rtpskit reads.
class Transcoder {
 public:
  /// It is valid until the next call, and empty if the change cannot be put in that form.
  virtual ByteView payload_for(const CacheChange& change, const Addressee& to) = 0;
  virtual KeyHash key_hash_for(const CacheChange& change, const Addressee& /*to*/) {
    return change.instance->hash;
  }

  /// Whether that reader must be sent the key hash with each sample, though it has not asked for it.
  virtual bool needs_key_hash(const Addressee& /*to*/) const { return false; }

  /// Whether that reader cannot share the DATA that carries a sample to others.
  virtual bool alters_samples_for(const Proxy& /*reader*/) const { return false; }

  /// A reader is told to skip a change, since its form of it could not be made or sent.
  virtual void note_skipped() {}

  /// Whether any reader has samples altered, and whether one at the multicast locator would misread others'.
  bool alters_for_any = false;
  bool alters_for_group = false;

 protected:
  ~Transcoder() = default;
};

}  // namespace rtpskit::detail

#pragma once

// The hooks through which optional features join a writer or reader. An endpoint holds a list of parts, one
// for each feature. A program whose capabilities bring no feature has no list, and no calls of hooks.

#include <rtpskit/dispatch/dispatcher.hpp>
#include <rtpskit/history/reader_cache.hpp>
#include <rtpskit/history/writer_cache.hpp>
#include <rtpskit/reliability/reader_machine.hpp>
#include <rtpskit/reliability/writer_machine.hpp>

namespace rtpskit::detail {

/// An optional part of an endpoint, whose hooks all do nothing by default. Only `report_one` may run the
/// user's code.
///
/// A feature is a type, whose value is its settings, with the templates `InWriter<Traits>` and
/// `InReader<Traits>`. An endpoint makes the one for its role from a host, its options and the settings.
/// Where that has the member types `PerMatch` or `PerChange`, fixed storage sets aside one for each match or
/// change: see `Annex`.
class FeaturePart {
 public:
  FeaturePart(const FeaturePart&) = delete;
  FeaturePart& operator=(const FeaturePart&) = delete;

  /// Returns what is wrong with the part's settings. It may set `subject` to say where.
  virtual Error problem(std::string_view& /*subject*/) const { return Error::none; }

  /// Changes what the endpoint announces.
  virtual void describe(EndpointData& /*data*/) const {}

  /// The endpoint has joined its participant.
  virtual void on_open() {}

  /// A match is new, or its other end has changed.
  virtual void on_match(Proxy& /*proxy*/, const EndpointData& /*remote*/, bool /*is_new*/) {}
  /// The match is ending. `on_release` follows once the user has been told, and in a reader once all of that
  /// writer's changes have been shown. Only on a host.
  virtual void on_unmatch(Proxy& /*proxy*/) {}
  virtual void on_release(Proxy& /*proxy*/) {}

  /// The writer has ended for its user. On a host it may linger, and then all hooks but `report_one` go on
  /// being called, so the part must let go of objects that do not belong to the writer.
  virtual void on_close() {}

  /// These come before and after the machine's `produce`. Each returns when to call again, or `more_to_send`.
  virtual Instant before_machine(MessageSink& /*sink*/, Instant /*now*/) { return never; }
  virtual Instant after_machine(MessageSink& /*sink*/, Instant /*now*/) { return never; }

  /// Tells the user one thing, as the last thing that it does. False if there was nothing.
  virtual bool report_one() { return false; }

  FeaturePart* next_part = nullptr;
  /// While a part clears this, `before_machine` and `after_machine` are not called, which saves time.
  bool has_send_hooks = true;

 protected:
  FeaturePart() = default;
  ~FeaturePart() = default;
};

class WriterPart : public FeaturePart {
 public:
  /// Why that change must be refused, if it must. `sample` is null unless it is written as one.
  virtual Error check_write(ChangeKind /*kind*/, const KeyHash& /*instance*/, const void* /*sample*/) {
    return Error::none;
  }

  /// The change is in the history and has not been sent. `sample` is null unless it was written as one.
  virtual void on_write(CacheChange& /*change*/, const void* /*sample*/, Instant /*now*/) {}

  /// The match with that reader waits for a type; or it has waited, and will not be made. Only on a host.
  RTPSKIT_HOST_VIRTUAL void on_postponed(const RemoteEndpoint& /*reader*/) {}
  RTPSKIT_HOST_VIRTUAL void on_refused(const Guid& /*reader*/) {}

 protected:
  ~WriterPart() = default;
};

/// A decoded change that is about to join a reader's history.
struct Candidate {
  Proxy& writer;
  const IncomingChange& change;
  const KeyHash& instance;
  /// Null unless it has data.
  const void* sample;
  Instant now;
};

class ReaderPart : public FeaturePart {
 public:
  enum class Staging : std::uint8_t { passed, taken, no_room };

  /// Any submessage from a matched writer, before the machine sees it.
  virtual void on_submessage(Proxy& /*writer*/, const wire::Submessage& /*submessage*/, Instant /*now*/) {}

  /// May take a copy of a change that is next in order, to give it to the host's `replay` later.
  virtual Staging stage(Proxy& /*writer*/, const IncomingChange& /*change*/) { return Staging::passed; }

  /// False hides the candidate from the user. The call must change nothing, since a later part or a full
  /// history may yet refuse the candidate.
  virtual bool admits(const Candidate& /*candidate*/) const { return true; }

  /// The candidate is hidden. `by_this_part` if this part's `admits` was the first to refuse it.
  virtual void on_hidden(const Candidate& /*candidate*/, bool /*by_this_part*/) {}

  /// `stored` is null if it is not kept.
  virtual void on_accepted(const Candidate& /*candidate*/, StoredSample* /*stored*/) {}

  /// True if this end of an instance must wait for a sample that the part is about to replay. The part then
  /// calls the host's `resume`.
  virtual bool delays_end(const Candidate& /*candidate*/) { return false; }

  /// The user is about to look at the history.
  virtual void before_access() {}
  /// The history may have room again.
  virtual void on_room() {}

 protected:
  ~ReaderPart() = default;
};

/// A part's own data behind each proxy or each change. The part makes it, and destroys it if it needs that.
template <class T>
class Annex {
 public:
  static_assert(alignof(T) <= Pool::alignment);

  /// `owner` is the machine or the cache.
  template <class Owner>
  explicit Annex(Owner& owner) : offset_{owner.reserve_annex(sizeof(T))} {}

  std::size_t offset() const { return offset_; }

  template <class Node, class... Arguments>
  T& emplace(const Node& node, Arguments&&... arguments) const {
    return *new (annex_of(node) + offset_) T(std::forward<Arguments>(arguments)...);
  }

  template <class Node>
  T& operator[](const Node& node) const {
    return *std::launder(reinterpret_cast<T*>(annex_of(node) + offset_));
  }

 private:
  static std::uint8_t* annex_of(const Proxy& proxy) { return proxy.annex(); }
  static std::uint8_t* annex_of(const CacheChange& change) { return WriterCache::annex_of(change); }
  static std::uint8_t* annex_of(const StoredSample& sample) { return ReaderCache::annex_of(sample); }

  std::size_t offset_;
};

}  // namespace rtpskit::detail

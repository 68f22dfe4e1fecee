#pragma once

// The client and server of the type lookup service (XTypes 1.3 §7.6.3.3), without their endpoints.
//
// The client asks the participant that announced a type for its object, and then for those that this names,
// until the type is whole. The server answers for the types that local endpoints have announced.

#include <list>
#include <memory>
#include <rtpskit/qos/matching.hpp>
#include <rtpskit/type_lookup/lookup_messages.hpp>
#include <rtpskit/type_lookup/type_cache.hpp>
#include <rtpskit/xtypes/type_information.hpp>
#include <rtpskit/xtypes/type_object_writer.hpp>

namespace rtpskit::xtypes {

/// How far the search for an endpoint's type has come.
enum class Lookup : std::uint8_t {
  /// The type is whole.
  found,
  /// Its participant has been asked. Poll, and call `find` again.
  pending,
  /// The endpoint announces no type information, or none that can be read.
  not_offered,
  /// Its participant has no type lookup service, or has been heard for 10 s and has not answered.
  unanswered,
  /// The type is malformed, is past a limit, or holds itself.
  unusable,
};

/// What `TypeLookup::find` returns.
struct FoundType {
  /// Whether there is a type, or why not.
  Lookup state = Lookup::not_offered;
  /// Null unless it is `found`. It may outlive the participant.
  std::shared_ptr<const Type> type{};
};

/// A participant's type lookup service. `type_lookup_of` returns it.
class TypeLookup {
 public:
  /// It cannot be copied.
  TypeLookup(const TypeLookup&) = delete;
  /// It cannot be assigned.
  TypeLookup& operator=(const TypeLookup&) = delete;

  /// Returns the type of any endpoint in the graph, and starts to fetch it if that is needed. It never waits.
  FoundType find(const EndpointData& endpoint) {
    const std::optional<detail::TypeId> id = detail::read_type_information(endpoint.type_information).best();
    if (!id) return {};
    if (offered_.contains(*id)) return outcome_of(own_type(*id));
    if (const auto* known = cache_.find(*id)) return outcome_of(*known);
    return {fetch(*id, endpoint.guid.prefix)};
  }

 protected:
  explicit TypeLookup(const Guid& request_writer) : request_writer_{request_writer} {}
  ~TypeLookup() = default;

  /// Serves that type from now on, and returns its TypeInformation. That is empty for a type with no hash.
  detail::Bytes serve(const Type& type) {
    using detail::TypeObjectWriter;
    const auto minimal = TypeObjectWriter::objects_of(type, detail::Equivalence::minimal);
    const auto complete = TypeObjectWriter::objects_of(type, detail::Equivalence::complete);
    for (const auto* objects : {&minimal, &complete}) {
      for (const detail::TypeObject& object : *objects) offered_.emplace(object.id, object);
    }
    return detail::type_information_for(minimal, complete);
  }

  /// True once after a fetch has ended.
  bool take_finished() { return std::exchange(has_finished_, false); }

  void cancel_fetches_from(const GuidPrefix& server) {
    if (fetches_.remove_if([&](const Fetch& fetch) { return fetch.server == server; }) == 0) return;
    has_finished_ = true;
    wake();
  }

  /// Each goes to that participant alone.
  virtual void send_request(const GuidPrefix& server, detail::Bytes payload) = 0;
  virtual void send_reply(const GuidPrefix& client, detail::Bytes payload) = 0;
  /// False too if that participant is unknown.
  virtual bool has_service(const GuidPrefix& server) const = 0;
  virtual Instant last_heard_from(const GuidPrefix& server) const = 0;
  /// Has `run` called soon.
  virtual void wake() = 0;

  /// Sends the requests that are due, and returns when to call again.
  Instant run(Instant now) {
    Instant deadline = never;
    for (Fetch& fetch : fetches_) {
      if (fetch.has_given_up) continue;
      if (fetch.next_request <= now) request(fetch, now);
      if (!fetch.has_given_up) deadline = std::min(deadline, fetch.next_request);
    }
    return deadline;
  }

  /// Whoever has the type answers, even if another was addressed. Cyclone DDS asks only once for each type,
  /// and the one that it addressed may have left.
  void on_request(const GuidPrefix& client, ByteView payload) {
    const detail::TypesRequest request = detail::read_request(payload);
    std::vector<const detail::TypeObject*> objects;
    // A request that repeats an id must not multiply the reply.
    for (const detail::TypeId& id : std::set(request.types.begin(), request.types.end())) {
      if (const auto found = offered_.find(id); found != offered_.end()) objects.push_back(&found->second);
    }
    if (!objects.empty()) send_reply(client, detail::write_reply(request.id, objects));
  }

  void on_reply(ByteView payload) {
    detail::read_reply(payload, [this](const detail::TypeId& id, ByteView object) {
      bool is_wanted = false;
      for (Fetch& fetch : fetches_) {
        if (!fetch.assembler->add(id, object)) continue;
        fetch = {fetch.id, fetch.server, fetch.assembler};
        is_wanted = true;
      }
      if (!is_wanted) return;
      collect_finished();
      wake();
    });
  }

 private:
  /// The endpoints are volatile, so a request that is written before the server has matched them is lost.
  /// Requests are therefore repeated, at intervals that double from this one. The first seven add up to 10 s.
  static constexpr Duration first_interval = std::chrono::milliseconds{80};
  static constexpr int max_doublings = 6;
  /// A server counts as not answering once it has been heard during so many of the longest two intervals. One
  /// behind a broken link may yet answer, and to match it by name could misread its samples.
  static constexpr int max_ignored = 2;
  /// Further types wait for one of these to end. Those that are given up count only for their own server.
  static constexpr std::size_t max_fetches = 256;
  static constexpr std::size_t max_fetches_per_server = 16;

  /// A type that is not yet whole. It stays after it is given up, since a late answer still counts.
  struct Fetch {
    detail::TypeId id;
    GuidPrefix server;
    std::shared_ptr<detail::TypeAssembler> assembler;
    Instant last_request = detail::long_ago;
    Instant next_request = detail::long_ago;
    /// Both count from the last object that came.
    int doublings = 0;
    int ignored = 0;
    bool has_given_up = false;
  };

  static FoundType outcome_of(const std::shared_ptr<const Type>& type) {
    return {type != nullptr ? Lookup::found : Lookup::unusable, type};
  }

  /// A type that a local endpoint has needs no request. It is read from its objects, as a peer would see it.
  const std::shared_ptr<const Type>& own_type(const detail::TypeId& id) {
    const auto [known, is_new] = own_types_.try_emplace(id);
    if (!is_new) return known->second;
    const auto assembler = std::make_shared<detail::TypeAssembler>(id);
    while (!assembler->missing().empty()) {
      const detail::TypeObject& object = offered_.find(*assembler->missing().begin())->second;
      assembler->add(object.id, object.bytes);
    }
    return known->second = detail::share_type_of(assembler);
  }

  /// Starts a fetch, unless there is one or there are too many.
  Lookup fetch(const detail::TypeId& id, const GuidPrefix& server) {
    std::size_t from_server = 0;
    bool is_silent = false;
    for (const Fetch& other : fetches_) {
      if (other.server != server) continue;
      if (other.id == id) return other.has_given_up ? Lookup::unanswered : Lookup::pending;
      ++from_server;
      is_silent = is_silent || other.has_given_up;
    }
    if (from_server == max_fetches_per_server) return is_silent ? Lookup::unanswered : Lookup::pending;
    if (!has_service(server)) return Lookup::unanswered;
    if (std::cmp_greater_equal(std::ranges::count(fetches_, false, &Fetch::has_given_up), max_fetches))
      return Lookup::pending;
    // A swarm offers one type from many servers, and their fetches share what has come.
    const auto same = std::ranges::find_if(
        fetches_, [&](const Fetch& other) { return other.id == id && !other.has_given_up; });
    fetches_.push_back(
        {id, server, same != fetches_.end() ? same->assembler : std::make_shared<detail::TypeAssembler>(id)});
    wake();
    return Lookup::pending;
  }

  void request(Fetch& fetch, Instant now) {
    if (fetch.doublings >= max_doublings && last_heard_from(fetch.server) > fetch.last_request)
      ++fetch.ignored;
    if (fetch.ignored == max_ignored) {
      // What has come is dropped, so that silent servers take no memory from the others.
      fetch.assembler = std::make_shared<detail::TypeAssembler>(fetch.id);
      fetch.has_given_up = has_finished_ = true;
      return;
    }
    fetch.last_request = now;
    fetch.next_request = now + first_interval * (1 << fetch.doublings);
    fetch.doublings = std::min(fetch.doublings + 1, max_doublings);
    const std::set<detail::TypeId>& missing = fetch.assembler->missing();
    const detail::TypesRequest message{{detail::octets_of(request_writer_), 0, ++last_request_},
                                       {missing.begin(), missing.end()}};
    send_request(fetch.server, detail::write_request(message, fetch.server));
  }

  /// Moves the types that are whole to the cache. If the rest take too much memory, the largest is unusable.
  void collect_finished() {
    const auto bytes_of = [](const Fetch& fetch) { return fetch.assembler->bytes(); };
    std::size_t bytes = 0;
    for (const Fetch& fetch : fetches_) {
      if (fetch.assembler->missing().empty()) cache_.add(fetch.id, fetch.assembler);
      bytes += bytes_of(fetch) / static_cast<std::size_t>(fetch.assembler.use_count());
    }
    if (bytes > detail::TypeCache::max_bytes) {
      const Fetch& largest = *std::ranges::max_element(fetches_, {}, bytes_of);
      cache_.add(largest.id, largest.assembler);
    }
    if (fetches_.remove_if([&](const Fetch& fetch) { return cache_.find(fetch.id) != nullptr; }) > 0)
      has_finished_ = true;
  }

  Guid request_writer_;
  std::uint32_t last_request_ = 0;
  bool has_finished_ = false;
  std::list<Fetch> fetches_;
  detail::TypeCache cache_;
  std::map<detail::TypeId, detail::TypeObject> offered_;
  std::map<detail::TypeId, std::shared_ptr<const Type>> own_types_;
};

}  // namespace rtpskit::xtypes

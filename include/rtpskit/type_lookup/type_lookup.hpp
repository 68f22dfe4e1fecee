#pragma once

// The client and server of the type lookup service (XTypes 1.3 §7.6.3.3), without their endpoints.
//
// The client asks the participant that announced a type for its object, and then for those that this names,
// until the type is whole. The server answers for the types that local endpoints have announced.

#include <list>
#include <memory>
#include <rtpskit/qos/matching.hpp>
#include <rtpskit/type_lookup/lookup_messages.hpp>
#include <rtpskit/xtypes/type_assembler.hpp>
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
  /// Its participant has no type lookup service, or has not answered for 10 s.
  unanswered,
  /// The type is malformed, is past a limit, or has a construct that `TypeKind` lacks.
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
    const Fetch* own = nullptr;
    for (const Fetch& fetch : fetches_) {
      if (fetch.id != *id) continue;
      if (fetch.assembler->missing().empty()) return outcome_of(fetch);
      if (fetch.server == endpoint.guid.prefix) own = &fetch;
    }
    if (own == nullptr) own = start(*id, endpoint.guid.prefix);
    return own != nullptr ? outcome_of(*own) : FoundType{Lookup::unanswered};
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

  /// Each goes to that participant alone.
  /// The result is false if the server has no such service.
  virtual bool send_request(const GuidPrefix& server, detail::Bytes payload) = 0;
  virtual void send_reply(const GuidPrefix& client, detail::Bytes payload) = 0;
  /// Has `run` called soon.
  virtual void wake() = 0;

  /// Sends the requests that are due, and returns when to call again.
  Instant run(Instant now) {
    Instant deadline = never;
    for (Fetch& fetch : fetches_) {
      if (outcome_of(fetch).state != Lookup::pending) continue;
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
      for (Fetch& fetch : fetches_) {
        if (!fetch.assembler->add(id, object)) continue;
        fetch = {fetch.id, fetch.server, fetch.assembler};
        has_finished_ = has_finished_ || fetch.assembler->missing().empty();
        wake();
      }
    });
  }

 private:
  /// The endpoints are volatile, so a request that is written before the server has matched them is lost.
  /// Requests are therefore repeated, at intervals that double from this one and add up to 10 s.
  static constexpr Duration first_interval = std::chrono::milliseconds{80};
  static constexpr int max_requests = 7;
  /// Beyond so many, the oldest that has ended is forgotten, and would be fetched again.
  static constexpr std::size_t max_fetches = 256;

  struct Fetch {
    detail::TypeId id;
    GuidPrefix server;
    std::shared_ptr<detail::TypeAssembler> assembler;
    Instant next_request = detail::long_ago;
    /// Since the last object came.
    int requests = 0;
    bool has_given_up = false;
  };

  static FoundType outcome_of(const Fetch& fetch) {
    if (const Type* type = fetch.assembler->type()) return {Lookup::found, {fetch.assembler, type}};
    if (fetch.assembler->missing().empty()) return {Lookup::unusable};
    return {fetch.has_given_up ? Lookup::unanswered : Lookup::pending};
  }

  /// Null if too many are pending.
  const Fetch* start(const detail::TypeId& id, const GuidPrefix& server) {
    if (fetches_.size() == max_fetches) {
      const auto ended = std::ranges::find_if(
          fetches_, [](const Fetch& fetch) { return outcome_of(fetch).state != Lookup::pending; });
      if (ended == fetches_.end()) return nullptr;
      fetches_.erase(ended);
    }
    fetches_.push_back({id, server, std::make_shared<detail::TypeAssembler>(id)});
    add_own_objects(*fetches_.back().assembler);
    wake();
    return &fetches_.back();
  }

  /// A type that a local endpoint has too needs no request.
  void add_own_objects(detail::TypeAssembler& assembler) const {
    while (!assembler.missing().empty()) {
      const auto own = offered_.find(*assembler.missing().begin());
      if (own == offered_.end() || !assembler.add(own->first, own->second.bytes)) return;
    }
  }

  void request(Fetch& fetch, Instant now) {
    const bool may_ask = fetch.requests < max_requests;
    fetch.next_request = now + first_interval * (1 << fetch.requests++);
    const std::set<detail::TypeId>& missing = fetch.assembler->missing();
    const detail::TypesRequest message{{detail::octets_of(request_writer_), 0, ++last_request_},
                                       {missing.begin(), missing.end()}};
    if (may_ask && send_request(fetch.server, detail::write_request(message, fetch.server))) return;
    fetch.has_given_up = has_finished_ = true;
  }

  Guid request_writer_;
  std::uint32_t last_request_ = 0;
  bool has_finished_ = false;
  std::list<Fetch> fetches_;
  std::map<detail::TypeId, detail::TypeObject> offered_;
};

}  // namespace rtpskit::xtypes

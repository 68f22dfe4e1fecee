#pragma once

// Matches endpoints by their types (XTypes 1.3 §7.6.3.4), on top of the type lookup service.
//
// Equal ids need no lookup, and that is the usual case. Otherwise both types are fetched and
// compared. An endpoint whose type cannot be had is matched by its type name alone.

#include <rtpskit/discovery/directory.hpp>
#include <rtpskit/qos/text.hpp>
#include <rtpskit/type_lookup/type_lookup.hpp>
#include <rtpskit/xtypes/layout_rules.hpp>
#include <rtpskit/xtypes/strict_rules.hpp>

namespace rtpskit::xtypes::detail {

class TypeMatching : public TypeLookup, public TypeChecker {
 public:
  /// Gives a new endpoint its type information, and serves its type from now on.
  void offer_type_of(Endpoint& endpoint) {
    const auto [given, reflect, stated] = endpoint.take_type_source();
    if (given == nullptr && reflect == nullptr) return;
    Bytes information = serve(given != nullptr ? *given : *reflect());
    if (stated != nullptr && !std::ranges::equal(minimal_id_in(*stated), minimal_id_in(information))) {
      log(LogLevel::warning, [&] {
        return endpoint.log_prefix() + "Topic::type_ids is out of date, so firmware would announce another " +
               "type: set it to \"" + to_text(read_type_information(information)) + '"';
      });
    }
    const std::optional<TypeId> complete = read_type_information(information).complete;
    if (!complete) return;
    whole_information_.try_emplace(*complete, std::move(information));
    endpoint.set_type_information(short_type_information_for(*complete));
  }

  bool take_news() final { return take_finished(); }
  void forget(const GuidPrefix& peer) final { cancel_fetches_from(peer); }

  TypeVerdict check(const EndpointData& writer, const EndpointData& reader) final {
    if (ByteView{writer.type_information}.empty() || ByteView{reader.type_information}.empty() ||
        writer.type_name != reader.type_name)
      return {};
    const AnnouncedIds written = read_type_information(whole_information_of(writer));
    const AnnouncedIds read = read_type_information(whole_information_of(reader));
    if ((written.minimal && written.minimal == read.minimal) ||
        (written.complete && written.complete == read.complete))
      return {};

    const TypeExchange at_writer = exchange_of(writer);
    const TypeExchange at_reader = exchange_of(reader);
    const auto [lower, higher] = std::minmax(at_writer, at_reader);
    const bool is_strict = higher == TypeExchange::strict &&
                           (lower == higher || (lower == TypeExchange::layouts && !is_of_ros(writer)));
    // The graph asks about any pair, and how other implementations decide is unknown.
    if (!is_strict && at_writer != TypeExchange::layouts && at_reader != TypeExchange::layouts) return {};
    const bool has_xcdr2 = writer.qos.representations.contains(Representation::xcdr2) &&
                           reader.qos.representations.contains(Representation::xcdr2);
    const Question question{written.best(), read.best(), has_xcdr2, is_strict,
                            at_reader == TypeExchange::layouts || reader.ignores_member_names};
    if (const auto known = answers_.find(question); known != answers_.end())
      return {.conflict = known->second};
    return compare(writer, reader, question);
  }

  bool adapts_for(const Peer& peer) const final {
    return peer.quirks->type_exchange != TypeExchange::layouts || !can_look_up(peer.prefix);
  }

  void adapt(EndpointData& local, const Peer& peer) const final {
    const bool is_told =
        peer.quirks->type_exchange == TypeExchange::strict && can_look_up(peer.prefix) && !is_of_ros(local);
    local.type_information = is_told ? whole_information_of(local) : ByteView{};
    local.ignores_member_names = is_told && !is_writer(local.guid.entity);
  }

 protected:
  TypeMatching(DiscoveryContext& context, const Guid& request_writer)
      : TypeLookup{request_writer}, context_{context} {}
  ~TypeMatching() = default;

  /// Whether that peer has the client's endpoints. One that lacks them, such as a board, has no use for our
  /// type information, and may have no room for it.
  virtual bool can_look_up(const GuidPrefix& peer) const = 0;

  DiscoveryContext& context() const { return context_; }

 private:
  /// All that an answer depends on.
  struct Question {
    std::optional<TypeId> written;
    std::optional<TypeId> read;
    bool has_xcdr2;
    bool is_strict;
    bool ignores_member_names;

    auto tied() const { return std::tie(written, read, has_xcdr2, is_strict, ignores_member_names); }
    bool operator<(const Question& other) const { return tied() < other.tied(); }
  };

  /// A swarm asks one question once for each robot. When so many answers are kept, all are dropped.
  static constexpr std::size_t max_answers = 1024;

  /// ROS 2 itself announces no types to Cyclone DDS 0.10, and the IDL that is made from its interfaces comes
  /// in several spellings. So a program with such IDL must not be given a reason to refuse ours.
  static bool is_of_ros(const EndpointData& endpoint) {
    return endpoint.type_name.find("::dds_::") != std::string_view::npos;
  }

  /// An endpoint of rtpskit has the short form. Of a type that is ours too, we know the rest.
  ByteView whole_information_of(const EndpointData& endpoint) const {
    const std::optional<TypeId> complete = read_type_information(endpoint.type_information).complete;
    const auto found = complete ? whole_information_.find(*complete) : whole_information_.end();
    return found != whole_information_.end() ? ByteView{found->second} : ByteView{endpoint.type_information};
  }

  Instant last_heard_from(const GuidPrefix& prefix) const final {
    const RemoteParticipant* peer = context_.peers.find(prefix);
    return peer != nullptr ? peer->last_heard : long_ago;
  }

  TypeExchange exchange_of(const EndpointData& endpoint) const {
    if (endpoint.guid.prefix == context_.dispatcher.self().prefix) return TypeExchange::layouts;
    const RemoteParticipant* peer = context_.peers.find(endpoint.guid.prefix);
    return peer != nullptr ? TypeExchange{peer->quirks->type_exchange} : TypeExchange::none;
  }

  TypeVerdict compare(const EndpointData& writer, const EndpointData& reader, const Question& question) {
    const FoundType written = find(writer);
    const FoundType read = find(reader);
    if (written.state == Lookup::pending || read.state == Lookup::pending)
      return {TypeVerdict::State::pending};
    if ((written.type == nullptr && is_board(writer)) || (read.type == nullptr && is_board(reader)))
      return {.conflict = conflict_of_ids(minimal_id_of(writer, written), minimal_id_of(reader, read))};
    if (written.type == nullptr) return match_by_name(writer, written.state);
    if (read.type == nullptr) return match_by_name(reader, read.state);

    Conflict conflict = LayoutRules::check(
        *written.type, *read.type, question.has_xcdr2 ? Representation::xcdr2 : Representation::xcdr1);
    if (!conflict && question.is_strict)
      conflict = StrictRules::check(*written.type, *read.type, question.ignores_member_names);
    if (answers_.size() == max_answers) answers_.clear();
    return {.conflict = answers_[question] = conflict ? std::make_shared<TypeConflict>(*conflict) : nullptr};
  }

  /// Firmware of rtpskit announces ids, but cannot be asked for their type. It refuses other ids itself.
  bool is_board(const EndpointData& endpoint) const {
    const GuidPrefix& prefix = endpoint.guid.prefix;
    return prefix != context_.dispatcher.self().prefix && exchange_of(endpoint) == TypeExchange::layouts &&
           !can_look_up(prefix);
  }

  static std::string minimal_id_of(const EndpointData& endpoint, const FoundType& found) {
    const std::string ids =
        found.type != nullptr ? type_ids_of(*found.type) : hex(minimal_id_in(endpoint.type_information));
    return ids.substr(0, 2 * sizeof(TypeIdBytes));
  }

  static std::shared_ptr<TypeConflict> conflict_of_ids(const std::string& written, const std::string& read) {
    if (written == read || written.empty() || read.empty()) return nullptr;
    return std::make_shared<TypeConflict>(
        TypeConflict{"the type's hash", written, read,
                     "build both ends from one definition, and give the firmware its `type_ids`"});
  }

  TypeVerdict match_by_name(const EndpointData& endpoint, Lookup state) {
    log_count(LogLevel::warning, ++unchecked_, [&] {
      const char* cause = state == Lookup::unanswered ? "its participant does not answer the type lookup"
                          : state == Lookup::unusable ? "its type is malformed, too large or unsupported"
                                                      : "its type information cannot be read";
      return "pair(s) matched by type name alone, the latest with " + to_string(endpoint.guid) +
             " of topic \"" + printable(endpoint.topic_name) + "\": " + cause;
    });
    return {state == Lookup::unanswered ? TypeVerdict::State::overdue : TypeVerdict::State::settled};
  }

  DiscoveryContext& context_;
  /// Of our own types, by their complete ids.
  std::map<TypeId, Bytes> whole_information_;
  std::map<Question, std::shared_ptr<const TypeConflict>> answers_;
  std::uint32_t unchecked_ = 0;
};

}  // namespace rtpskit::xtypes::detail

#pragma once

#include <memory>
#include <rtpskit/features.hpp>
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/simulated.hpp>
#include "support.hpp"

namespace fuzz {

struct Parcel {
  std::string name;
  Bytes bytes;
  bool operator==(const Parcel&) const = default;
};
BOOST_DESCRIBE_STRUCT(Parcel, (), (name, bytes))

}  // namespace fuzz

template <>
struct rtpskit::Topic<fuzz::Parcel> {
  static constexpr auto type_name = "fuzz::Parcel";
  using key = Key<&fuzz::Parcel::name>;
};

namespace fuzz {

/// A destroyed endpoint keeps its slot of fixed storage until every peer has acknowledged its end.
inline constexpr std::size_t max_remakes = 3;

inline constexpr DiscoveryLimits narrow{.participants = 2,
                                        .endpoints = 7,
                                        .endpoints_per_participant = 5,
                                        .remembered_bytes = 2048,
                                        .announcement_bytes = 1024,
                                        .locators = 6,
                                        .name_bytes = 16};

/// What the participants of one run are made of.
struct Cast {
  enum class Kind : std::uint8_t { plain, stateless, featured, grouped };

  explicit Cast(std::uint8_t bits)
      : kind{static_cast<Kind>(bits & 3U)},
        fixed{(bits & 4U) != 0},
        keeps_all{(bits & 8U) != 0 && kind != Kind::stateless},
        durable{(bits & 16U) != 0 && !keeps_all},
        best_effort{(bits & 32U) != 0},
        limited{(bits & 16U) != 0 && keeps_all},
        by_callback{(bits & 64U) != 0},
        peer_lives{(bits & 128U) != 0} {}

  Kind kind;
  bool fixed;
  bool keeps_all;
  bool durable;
  bool best_effort;
  /// The subject's discovery has limits that a short input can reach.
  bool limited;
  bool by_callback;
  /// The real peer goes on talking beside the one that the input plays.
  bool peer_lives;
};

/// A participant that writes to its partners and reads from them, whatever it is made of.
class Side {
 public:
  virtual ~Side() = default;

  virtual Simulated& transport() = 0;
  virtual GuidPrefix prefix() const = 0;
  /// Writes on each of its topics, as one coherent set where it has a publisher.
  virtual void write(const Parcel& parcel) = 0;
  virtual void end_instance(const Parcel& key, bool dispose) = 0;
  virtual void take() = 0;
  virtual void remake_endpoints() = 0;

  /// All samples and notices that it has received, and those that were `awaited`.
  std::size_t received = 0;
  std::size_t arrivals = 0;
  Parcel awaited;
  /// All participants that it has ever admitted.
  std::vector<GuidPrefix> met;
};

template <Cast::Kind Kind, class Config, class Storage>
class SideOf final : public Side {
 public:
  SideOf(const Cast& cast, Simulated transport, bool is_subject)
      : cast_{cast},
        is_subject_{is_subject},
        node_{std::move(transport), {.limits = is_subject && cast.limited ? narrow : DiscoveryLimits{}}} {
    const auto meet = [this](const ParticipantInfo& info) { met.push_back(info.guid.prefix); };
    node_.on_participant_discovered(meet);
    node_.on_participant_unreachable(meet);
    make_endpoints();
  }

  Simulated& transport() override { return node_.transport(); }
  GuidPrefix prefix() const override { return node_.guid().prefix; }

  // A full history may refuse any of these.
  void write(const Parcel& parcel) override {
    if (grouped) (void)publisher_.end_coherent(), (void)publisher_.begin_coherent();
    for (auto& writer : writers_) (void)writer->write(parcel);
    if (grouped) (void)publisher_.end_coherent();
  }

  void end_instance(const Parcel& key, bool dispose) override {
    for (auto& writer : writers_) (void)(dispose ? writer->dispose(key) : writer->unregister(key));
  }

  void take() override {
    for (auto& reader : readers_) {
      while (const auto taken = reader->take({.notices = true})) receive(taken->sample);
    }
  }

  void remake_endpoints() override { make_endpoints(); }

 private:
  static constexpr bool grouped = Kind == Cast::Kind::grouped;
  static constexpr std::size_t topics = grouped ? 2 : 1;
  static constexpr Presentation presentation{AccessScope::group, true, true};

  using History = BasicRuntimeHistory<Storage>;
  using Reliability =
      std::conditional_t<Kind == Cast::Kind::stateless, StatelessReliable, RuntimeReliability>;

  template <template <class...> class Role, class... Features>
  using With = Role<Parcel, History, Reliability, Simulated, Fragmentation, Features...>;
  template <template <class...> class Role, class Group, class... More>
  using Own = std::conditional_t<Kind == Cast::Kind::featured,
                                 With<Role, Deadline, Lifespan, Liveliness, Ownership, DestinationOrder,
                                      ContentFilter, TimeFilter, Multicast, Metadata, More...>,
                                 std::conditional_t<grouped, With<Role, Group>, With<Role>>>;

  void receive(const Parcel& parcel) {
    ++received;
    if (parcel == awaited) ++arrivals;
  }

  void make_endpoints() {
    using namespace std::chrono_literals;
    const History history{cast_.keeps_all ? HistoryKind::keep_all : HistoryKind::keep_last, 2,
                          cast_.durable ? DurabilityKind::transient_local : DurabilityKind::volatile_};
    Reliability reliability;
    if constexpr (Kind != Cast::Kind::stateless) {
      if (cast_.best_effort) reliability.kind = ReliabilityKind::best_effort;
    }
    const ReaderOptions options{.expects_inline_qos = Kind == Cast::Kind::featured,
                                .max_sample_bytes = 1U << 20U};

    for (std::size_t i = 0; i < topics; ++i) {
      const auto make = [&](auto& endpoint, bool outward, const auto& its_options, auto&&... settings) {
        const std::string topic = (outward == is_subject_ ? "out" : "in") + std::to_string(i);
        endpoint.emplace(node_, topic, its_options, history, reliability, settings...);
      };
      if constexpr (grouped) {
        make(writers_[i], true, WriterOptions{}, publisher_);
        make(readers_[i], false, options, subscriber_);
      } else if constexpr (Kind == Cast::Kind::featured) {
        const Liveliness liveliness{LivelinessKind::automatic, 3s};
        make(writers_[i], true, WriterOptions{}, Deadline{2s}, liveliness, Lifespan{5s}, Ownership{3},
             Metadata{bytes_of("user")});
        make(readers_[i], false, options, Deadline{2s}, liveliness, ContentFilter{"name <> %0", {"'b'"}},
             TimeFilter{1ms});
      } else {
        make(writers_[i], true, WriterOptions{});
        make(readers_[i], false, options);
      }
      if (cast_.by_callback)
        readers_[i]->on_sample([this](const Parcel& parcel, const SampleInfo&) { receive(parcel); });
    }
  }

  Cast cast_;
  bool is_subject_;
  rtpskit::Participant<Simulated, Config> node_;
  Publisher publisher_{node_, presentation};
  Subscriber subscriber_{node_, presentation};
  std::array<std::optional<Own<Writer, Publisher, InlineQos>>, topics> writers_;
  std::array<std::optional<Own<Reader, Subscriber, LossEvents>>, topics> readers_;
};

template <class Config, class Storage>
std::unique_ptr<Side> make_side_in(const Cast& cast, Simulated transport, bool is_subject) {
  return boost::mp11::mp_with_index<4>(
      static_cast<std::size_t>(cast.kind), [&]<class Index>(Index) -> std::unique_ptr<Side> {
        using Made = SideOf<static_cast<Cast::Kind>(Index::value), Config, Storage>;
        return std::make_unique<Made>(cast, std::move(transport), is_subject);
      });
}

/// Only the subject has fixed storage.
inline std::unique_ptr<Side> make_side(const Cast& cast, Simulated transport, bool is_subject) {
  using Board = FixedConfig<ParticipantCapacity{.participants = 3,
                                                .writers = 2 * (1 + max_remakes),
                                                .readers = 2 * (1 + max_remakes),
                                                .announcement_bytes = 400,
                                                .liveliness = true}>;
  using Small = Fixed<Capacity{
      .instances = 4, .samples = 8, .sample_bytes = 4200, .matches = 2, .metadata_bytes = 200}>;
  if (is_subject && cast.fixed) return make_side_in<Board, Small>(cast, std::move(transport), is_subject);
  return make_side_in<HeapConfig, Heap>(cast, std::move(transport), is_subject);
}

}  // namespace fuzz

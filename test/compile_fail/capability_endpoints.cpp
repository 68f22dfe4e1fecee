// expect: this sample type has a key: add `keys`
// expect: this program has no instances: add `keys`
// expect: this policy pulls: add `pull_mode`
// expect: this policy pulls: add `pull_mode`
// expect: add `partitions`
// expect: add `response_delays`
// expect: writer.hpp ... add `async_calls`
// expect: writer.hpp ... add `async_calls`
// expect: reader.hpp ... add `async_calls`
// expect: writer.hpp ... add `status_callbacks`
// expect: writer.hpp ... add `status_callbacks`
// expect: reader.hpp ... add `status_callbacks`
// expect: reader.hpp ... add `status_callbacks`
// expect: reader.hpp ... add `features`
// expect: in another form: add `transcoding`
#define RTPSKIT_CAPABILITIES peer
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/simulated.hpp>

using namespace rtpskit;

struct Count {
  std::uint32_t value;
};
BOOST_DESCRIBE_STRUCT(Count, (), (value))

struct Track {
  std::uint32_t id;
};
BOOST_DESCRIBE_STRUCT(Track, (), (id))

template <>
struct rtpskit::Topic<Track> {
  using key = Key<&Track::id>;
};

/// Implementations disagree on the layout of an optional field.
struct Label {
  std::optional<std::uint32_t> colour;
};
BOOST_DESCRIBE_STRUCT(Label, (), (colour))

using History = KeepLast<1, Fixed<Capacity{.instances = 1}>>;

static_assert(sizeof(Reader<Track, History, Reliable, Simulated>) > 0);
static_assert(sizeof(Writer<Count, History, ReliablePull, Simulated>) > 0);
static_assert(sizeof(Writer<Count, History, StatelessReliablePull, Simulated>) > 0);
static_assert(sizeof(Writer<Label, History, Reliable, Simulated>) > 0);

const WriterOptions partitioned{.partitions = {"left"}};
const WriterTiming delayed{.nack_response_delay = std::chrono::milliseconds{1}};

void use(Writer<Count, History, Reliable, Simulated>& writer,
         Reader<Count, History, Reliable, Simulated>& reader) {
  const auto ignore = [](const auto&...) {};
  writer.async_write({}, ignore);
  writer.async_wait_acknowledged(infinite, ignore);
  reader.async_take({}, ignore);
  writer.on_match(ignore);
  writer.on_mismatch(ignore);
  reader.on_match(ignore);
  reader.on_mismatch(ignore);
  reader.on_instance_end(ignore);
  (void)reader.status_from({}, {});
}

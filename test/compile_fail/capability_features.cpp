// expect: content_filter.hpp ... add `filters` to RTPSKIT_CAPABILITIES
// expect: content_filter.hpp ... add `filters` to RTPSKIT_CAPABILITIES
// expect: deadline.hpp ... add `features` to RTPSKIT_CAPABILITIES
// expect: deadline.hpp ... add `features` to RTPSKIT_CAPABILITIES
// expect: destination_order.hpp ... add `features` to RTPSKIT_CAPABILITIES
// expect: destination_order.hpp ... add `features` to RTPSKIT_CAPABILITIES
// expect: fragmentation.hpp ... add `fragmentation` to RTPSKIT_CAPABILITIES
// expect: fragmentation.hpp ... add `fragmentation` to RTPSKIT_CAPABILITIES
// expect: history_rules.hpp ... add `features` to RTPSKIT_CAPABILITIES
// expect: history_rules.hpp ... add `features` to RTPSKIT_CAPABILITIES
// expect: inline_qos.hpp ... add `features` to RTPSKIT_CAPABILITIES
// expect: lifespan.hpp ... add `features` to RTPSKIT_CAPABILITIES
// expect: lifespan.hpp ... add `features` to RTPSKIT_CAPABILITIES
// expect: liveliness.hpp ... add `features` to RTPSKIT_CAPABILITIES
// expect: liveliness.hpp ... add `features` to RTPSKIT_CAPABILITIES
// expect: loss_events.hpp ... add `features` to RTPSKIT_CAPABILITIES
// expect: metadata.hpp ... add `features` to RTPSKIT_CAPABILITIES
// expect: metadata.hpp ... add `features` to RTPSKIT_CAPABILITIES
// expect: multicast.hpp ... add `multicast` to RTPSKIT_CAPABILITIES
// expect: multicast.hpp ... add `multicast` to RTPSKIT_CAPABILITIES
// expect: multicast.hpp ... add `multicast` to RTPSKIT_CAPABILITIES
// expect: ownership.hpp ... add `features` to RTPSKIT_CAPABILITIES
// expect: ownership.hpp ... add `features` to RTPSKIT_CAPABILITIES
// expect: publisher.hpp ... add `groups` to RTPSKIT_CAPABILITIES
// expect: retention.hpp ... add `hosted` to RTPSKIT_CAPABILITIES
// expect: subscriber.hpp ... add `groups` to RTPSKIT_CAPABILITIES
// expect: time_filter.hpp ... add `filters` to RTPSKIT_CAPABILITIES
// expect: time_filter.hpp ... add `filters` to RTPSKIT_CAPABILITIES
#define RTPSKIT_CAPABILITIES peer
#include <rtpskit/features.hpp>
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/simulated.hpp>

using namespace rtpskit;

struct Count {
  std::uint32_t value;
};
BOOST_DESCRIBE_STRUCT(Count, (), (value))

using History = KeepLast<1, Fixed<>>;

struct Aging : History {
  static Duration max_age(const Count& /*sample*/) { return std::chrono::seconds{1}; }
};

static_assert(sizeof(Writer<Count, History, Reliable, Simulated, ContentFilter>) > 0);
static_assert(sizeof(Writer<Count, History, Reliable, Simulated, Deadline>) > 0);
static_assert(sizeof(Writer<Count, History, Reliable, Simulated, DestinationOrder>) > 0);
static_assert(sizeof(Writer<Count, History, Reliable, Simulated, Fragmentation>) > 0);
static_assert(sizeof(Writer<Count, History, Reliable, Simulated, InlineQos>) > 0);
static_assert(sizeof(Writer<Count, History, Reliable, Simulated, Lifespan>) > 0);
static_assert(sizeof(Writer<Count, History, Reliable, Simulated, Liveliness>) > 0);
static_assert(sizeof(Writer<Count, History, Reliable, Simulated, Metadata>) > 0);
static_assert(sizeof(Writer<Count, History, Reliable, Simulated, Multicast>) > 0);
static_assert(sizeof(Writer<Count, History, Reliable, Simulated, Ownership>) > 0);
static_assert(sizeof(Writer<Count, History, Reliable, Simulated, Publisher>) > 0);
static_assert(sizeof(Writer<Count, History, Reliable, Simulated, ReaderRetention>) > 0);
static_assert(sizeof(Writer<Count, History, Reliable, Simulated, TimeFilter>) > 0);
static_assert(sizeof(Reader<Count, History, Reliable, Simulated, ContentFilter>) > 0);
static_assert(sizeof(Reader<Count, History, Reliable, Simulated, Deadline>) > 0);
static_assert(sizeof(Reader<Count, History, Reliable, Simulated, DestinationOrder>) > 0);
static_assert(sizeof(Reader<Count, History, Reliable, Simulated, Fragmentation>) > 0);
static_assert(sizeof(Reader<Count, History, Reliable, Simulated, Lifespan>) > 0);
static_assert(sizeof(Reader<Count, History, Reliable, Simulated, Liveliness>) > 0);
static_assert(sizeof(Reader<Count, History, Reliable, Simulated, LossEvents>) > 0);
static_assert(sizeof(Reader<Count, History, Reliable, Simulated, Metadata>) > 0);
static_assert(sizeof(Reader<Count, History, Reliable, Simulated, Multicast>) > 0);
static_assert(sizeof(Reader<Count, History, Reliable, Simulated, Ownership>) > 0);
static_assert(sizeof(Reader<Count, History, Reliable, Simulated, Subscriber>) > 0);
static_assert(sizeof(Reader<Count, History, Reliable, Simulated, TimeFilter>) > 0);
static_assert(sizeof(Writer<Count, History, StatelessBestEffort, Simulated, Multicast>) > 0);
static_assert(sizeof(Writer<Count, Aging, Reliable, Simulated>) > 0);
static_assert(sizeof(Reader<Count, Aging, Reliable, Simulated>) > 0);

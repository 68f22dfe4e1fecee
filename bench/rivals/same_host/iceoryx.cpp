// iceoryx 2.0, with loaned chunks and a queue that blocks its writer. It needs a running `iox-roudi`.

#include <iceoryx_hoofs/log/logmanager.hpp>
#include <iceoryx_posh/popo/untyped_publisher.hpp>
#include <iceoryx_posh/popo/untyped_subscriber.hpp>
#include <iceoryx_posh/popo/wait_set.hpp>
#include <iceoryx_posh/runtime/posh_runtime.hpp>
#include "loan_modes.hpp"

namespace perf {
namespace {

class Iceoryx {
 public:
  Iceoryx(const RivalSettings& settings, const char* sends, const char* receives)
      : settings_{settings},
        publisher_{service(sends), publisher_options()},
        subscriber_{service(receives), subscriber_options(settings)} {
    // Once it is attached, each sample costs a wake-up.
    if (!settings.spin &&
        wait_set_.attachState(subscriber_, iox::popo::SubscriberState::HAS_DATA).has_error())
      throw std::runtime_error{"iceoryx refused the wait set"};
  }

  bool matched() const {
    return publisher_.hasSubscribers() &&
           subscriber_.getSubscriptionState() == iox::SubscribeState::SUBSCRIBED;
  }

  bool send(auto fill) {
    auto chunk = publisher_.loan(static_cast<std::uint32_t>(settings_.size));
    if (chunk.has_error()) throw std::runtime_error{"RouDi's pool has no chunk"};
    fill(std::span{static_cast<std::uint8_t*>(chunk.value()), settings_.size});
    publisher_.publish(chunk.value());
    return true;
  }

  bool receive(auto use) {
    for (int tries = settings_.spin ? 10'000 : 1; tries > 0; --tries) {
      if (take(use)) return true;
    }
    if (!settings_.spin) wait_set_.timedWait(iox::units::Duration::fromMilliseconds(100));
    return take(use);
  }

 private:
  static iox::capro::ServiceDescription service(const char* topic) {
    return {"rtpskit", "perf", {iox::cxx::TruncateToCapacity, topic}};
  }

  static iox::popo::PublisherOptions publisher_options() {
    iox::popo::PublisherOptions options;
    options.subscriberTooSlowPolicy = iox::popo::ConsumerTooSlowPolicy::WAIT_FOR_CONSUMER;
    return options;
  }

  static iox::popo::SubscriberOptions subscriber_options(const RivalSettings& settings) {
    iox::popo::SubscriberOptions options;
    options.queueCapacity = depth_of(settings);
    options.queueFullPolicy = iox::popo::QueueFullPolicy::BLOCK_PRODUCER;
    return options;
  }

  bool take(auto& use) {
    auto chunk = subscriber_.take();
    if (chunk.has_error()) return false;
    use(std::span{static_cast<const std::uint8_t*>(chunk.value()), settings_.size});
    subscriber_.release(chunk.value());
    return true;
  }

  const RivalSettings& settings_;
  iox::popo::UntypedPublisher publisher_;
  iox::popo::UntypedSubscriber subscriber_;
  iox::popo::WaitSet<1> wait_set_;
};

}  // namespace

void run_rival(const RivalSettings& settings) {
  iox::log::LogManager::GetLogManager().SetDefaultLogLevel(iox::log::LogLevel::kWarn,
                                                           iox::log::LogLevelOutput::kHideLogLevel);
  iox::runtime::PoshRuntime::initRuntime({iox::cxx::TruncateToCapacity, "perf-" + settings.mode});
  LoanModes<Iceoryx>{settings}.run();
}

}  // namespace perf

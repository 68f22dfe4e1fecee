// Zenoh 1.x between two peers, over TCP on loopback and with no scouting. Tuned, it fills each sample in a
// buffer of its shared memory. It delivers on a thread of its own, as a DDS does.

#include <zenoh.h>
#include "../dds_modes.hpp"

namespace perf {
namespace {

void check(z_result_t result, const char* what) {
  if (result != Z_OK) throw std::runtime_error{fmt::format("Zenoh refused {}", what)};
}

z_view_keyexpr_t key_of(const char* topic) {
  z_view_keyexpr_t key{};
  check(z_view_keyexpr_from_str(&key, topic), "the topic");
  return key;
}

class Zenoh {
 public:
  explicit Zenoh(const RivalSettings& settings) : settings_{settings} {
    const bool listens = settings.mode == "pub" || settings.mode == "pong";
    const std::string address = "['tcp/127.0.0.1:7447']";
    const std::string text = fmt::format(
        "{{mode: 'peer', scouting: {{multicast: {{enabled: false}}, gossip: {{enabled: false}}}}, "
        "listen: {{endpoints: {}}}, connect: {{endpoints: {}}}, transport: {{shared_memory: {{mode: "
        "'init'}}}}}}",
        listens ? address : "[]", listens ? "[]" : address);
    z_owned_config_t config{};
    check(zc_config_from_str(&config, text.c_str()), "the configuration");
    check(z_open(&session_, z_move(config), nullptr), "a session");
  }
  Zenoh(const Zenoh&) = delete;
  Zenoh& operator=(const Zenoh&) = delete;
  ~Zenoh() { z_drop(z_move(session_)); }

  class Writer {
   public:
    Writer(Zenoh& owner, const char* topic, Traffic traffic, std::size_t baggage_size)
        : sample_(fixed_sample_size + baggage_size), lends_{owner.settings_.tuning != Tuning::none} {
      z_publisher_options_t options{};
      z_publisher_options_default(&options);
      options.congestion_control = Z_CONGESTION_CONTROL_BLOCK;
      // Its link batches otherwise. The references into shared memory may still share a batch.
      options.is_express = traffic == Traffic::round_trip || (owner.settings_.unbatched && !lends_);
      const z_view_keyexpr_t key = key_of(topic);
      check(z_declare_publisher(z_loan(owner.session_), &publisher_, z_loan(key), &options), "a publisher");
      if (lends_)
        check(z_shm_provider_default_new(&provider_, 258 * (sample_.size() + 4096)), "shared memory");
    }
    Writer(const Writer&) = delete;
    Writer& operator=(const Writer&) = delete;
    ~Writer() {
      z_drop(z_move(publisher_));
      if (lends_) z_drop(z_move(provider_));
    }

    bool matched() const {
      z_matching_status_t status{};
      return z_publisher_get_matching_status(z_loan(publisher_), &status) == Z_OK && status.matching;
    }

    std::span<std::uint8_t> baggage() { return std::span{sample_}.subspan(fixed_sample_size); }

    bool write(std::uint32_t seq) {
      std::memcpy(sample_.data(), &seq, sizeof seq);
      z_owned_bytes_t payload{};
      if (lends_) {
        z_buf_layout_alloc_result_t loan{};
        z_shm_provider_alloc_gc_defrag(&loan, z_loan(provider_), sample_.size());
        if (loan.status != ZC_BUF_LAYOUT_ALLOC_STATUS_OK) return std::this_thread::yield(), false;
        std::memcpy(z_shm_mut_data_mut(z_loan_mut(loan.buf)), sample_.data(), sample_.size());
        z_bytes_from_shm_mut(&payload, z_move(loan.buf));
      } else {
        // The put has copied the bytes when it returns.
        z_bytes_from_static_buf(&payload, sample_.data(), sample_.size());
      }
      return z_publisher_put(z_loan(publisher_), z_move(payload), nullptr) == Z_OK;
    }

   private:
    std::vector<std::uint8_t> sample_;
    bool lends_;
    z_owned_publisher_t publisher_{};
    z_owned_shm_provider_t provider_{};
  };

  class Reader {
   public:
    Reader(Zenoh& owner, const char* topic, Traffic /*traffic*/, OnSample on_sample)
        : on_sample_{std::move(on_sample)} {
      z_owned_closure_sample_t closure{};
      z_closure_sample(
          &closure,
          [](z_loaned_sample_t* sample, void* self) { static_cast<Reader*>(self)->deliver(*sample); },
          nullptr, this);
      const z_view_keyexpr_t key = key_of(topic);
      check(z_declare_subscriber(z_loan(owner.session_), &subscriber_, z_loan(key), z_move(closure), nullptr),
            "a subscriber");
    }
    Reader(const Reader&) = delete;
    Reader& operator=(const Reader&) = delete;
    ~Reader() { z_drop(z_move(subscriber_)); }

    /// Only a publisher is told of matches.
    static bool matched() { return true; }

   private:
    void deliver(const z_loaned_sample_t& sample) {
      const z_loaned_bytes_t* payload = z_sample_payload(&sample);
      std::span<const std::uint8_t> bytes;
      if (z_view_slice_t view{}; z_bytes_get_contiguous_view(payload, &view) == Z_OK) {
        bytes = {z_slice_data(z_loan(view)), z_slice_len(z_loan(view))};
      } else {
        joined_.resize(z_bytes_len(payload));
        z_bytes_reader_t reader = z_bytes_get_reader(payload);
        bytes = {joined_.data(), z_bytes_reader_read(&reader, joined_.data(), joined_.size())};
      }
      std::uint32_t seq = 0;
      std::memcpy(&seq, bytes.data(), sizeof seq);
      on_sample_(seq, bytes.subspan(fixed_sample_size));
    }

    OnSample on_sample_;
    std::vector<std::uint8_t> joined_;
    z_owned_subscriber_t subscriber_{};
  };

 private:
  const RivalSettings& settings_;
  z_owned_session_t session_{};
};

}  // namespace

void run_rival(const RivalSettings& settings) { DdsModes<Zenoh>{settings}.run(); }

}  // namespace perf

#pragma once

#include <functional>
#include <rtpskit/transport/simulated.hpp>
#include <rtpskit/wire/parameter_list.hpp>
#include <rtpskit/wire/submessages.hpp>
#include <vector>
#include "../unit/personality.hpp"
#include "wire_parser.hpp"

namespace simulator {

/// The simulated transport of a participant that passes for another implementation. It edits each datagram
/// that leaves as that implementation would have written it, and takes out of each that arrives what that
/// would ignore. All edits keep the length, so a submessage or parameter is removed by making it a PAD.
/// What passes between its own endpoints is left alone.
class PersonalityTransport final : public rtpskit::Simulated, rtpskit::detail::TransportClient {
 public:
  /// `after_step`, if there is one, runs after each datagram and each poll of the participant.
  PersonalityTransport(rtpskit::SimulatedNetwork& network, rtpskit::SimulatedOptions options,
                       const Personality& as, std::function<void()> after_step)
      : Simulated{network, std::move(options)}, as_{as}, after_step_{std::move(after_step)} {}

  using Simulated::receive;

  void attach(TransportClient& client) {
    client_ = &client;
    Simulated::attach(as_.is_rtpskit && !after_step_ ? client : *this);
  }

  std::size_t send(std::span<const rtpskit::detail::OutgoingDatagram> batch) {
    if (as_.is_rtpskit) return Simulated::send(batch);
    for (std::size_t taken = 0; taken < batch.size(); ++taken) {
      std::vector<std::uint8_t> bytes{batch[taken].bytes.begin(), batch[taken].bytes.end()};
      rtpskit::detail::wire::FieldWriter header{Bytes{bytes}.subspan(4)};
      header.version(as_.version);
      header.vendor_id(as_.vendor);
      if (batch[taken].destination != locators().self) edit(bytes, &PersonalityTransport::edit_outgoing);
      const rtpskit::detail::OutgoingDatagram edited{batch[taken].destination, bytes};
      if (Simulated::send({&edited, 1}) == 0) return taken;
    }
    return batch.size();
  }

 private:
  using Bytes = rtpskit::ByteSpan;
  using ParameterId = rtpskit::detail::wire::ParameterId;

  static constexpr std::uint32_t spdp_writer = 0x000100c2;
  static constexpr std::uint32_t spdp_reader = 0x000100c7;
  static constexpr std::uint8_t final_flag = 2;
  static constexpr std::uint8_t data_flag = 4;

  void receive(const rtpskit::detail::IncomingDatagram& datagram) override {
    std::vector<std::uint8_t> bytes{datagram.bytes.begin(), datagram.bytes.end()};
    if (datagram.source != locators().self) edit(bytes, &PersonalityTransport::edit_incoming);
    client_->receive({datagram.source, bytes, datagram.multicast, datagram.arrived});
    if (after_step_) after_step_();
  }
  rtpskit::Instant poll() override {
    // The poll may destroy this transport, but only where there is no `after_step_`.
    if (!after_step_) return client_->poll();
    const rtpskit::Instant deadline = client_->poll();
    after_step_();
    return deadline;
  }
  void on_new_locators() override { client_->on_new_locators(); }
  void on_loop_end() override { client_->on_loop_end(); }

  /// `step` edits the bytes of one submessage, and returns false to remove it.
  void edit(Bytes datagram, bool (PersonalityTransport::*step)(const Submessage&, Bytes) const) const {
    WireParser parser{datagram};
    while (const Submessage* message = parser.next()) {
      const Bytes bytes = datagram.subspan(message->offset, message->size);
      if (!(this->*step)(*message, bytes)) bytes[0] = static_cast<std::uint8_t>(Id::pad);
    }
  }

  /// `visit` gets the id of each parameter of an SPDP DATA, and its bytes from that id on.
  template <class Visit>
  static void for_each_parameter(const Submessage& message, Bytes bytes, Visit visit) {
    if (message.id != Id::data || message.writer != spdp_writer || (bytes[1] & data_flag) == 0) return;
    for (rtpskit::detail::wire::ParameterListReader list{bytes.subspan(rtpskit::detail::wire::data_size)};
         list.next();)
      visit(list.id(),
            bytes.subspan(static_cast<std::size_t>(list.value().rest().data() - bytes.data()) - 4));
  }

  bool edit_outgoing(const Submessage& message, Bytes bytes) const {
    for_each_parameter(message, bytes, [this](ParameterId id, Bytes parameter) { announce(id, parameter); });
    if (message.id != Id::acknack) return true;
    // From embeddedRTPS base 0 means a reboot, and not, as from the participant behind this, a retry.
    if (as_.vendor == rtpskit::VendorId::embedded_rtps && message.set.base == 0)
      rtpskit::detail::wire::FieldWriter{bytes.subspan(12)}.sequence_number({1});
    if (as_.never_sets_final) bytes[1] &= static_cast<std::uint8_t>(~final_flag);
    return !as_.ignores_empty_heartbeat || message.flag || message.set.bits > 0;
  }

  void announce(ParameterId id, Bytes parameter) const {
    rtpskit::detail::wire::FieldWriter value{parameter.subspan(4)};
    if (id == ParameterId::protocol_version) value.version(as_.version);
    if (id == ParameterId::vendor_id) value.vendor_id(as_.vendor);
    if (id == ParameterId::default_unicast_locator && as_.has_dummy_default_locator)
      value.locator(rtpskit::Locator::udp_v4({127, 0, 0, 1}, 12345));
    if (id == ParameterId::property_list) {
      rtpskit::detail::wire::FieldWriter{parameter}.u16(static_cast<std::uint16_t>(
          as_.product_version != 0 ? ParameterId::product_version : ParameterId::pad));
      value.u8(as_.product_version);
    }
  }

  bool edit_incoming(const Submessage& message, Bytes bytes) const {
    if (message.id == Id::heartbeat) return !as_.ignores_empty_heartbeat || message.other >= message.number;
    if (message.id == Id::heartbeat_frag) return !as_.ignores_heartbeat_frag;
    bool is_accepted =
        message.writer != spdp_writer || !as_.needs_spdp_reader_id || message.reader == spdp_reader;
    for_each_parameter(message, bytes, [&](ParameterId id, Bytes /*parameter*/) {
      // Only rtpskit's announcements are judged, not those of one personality by another.
      is_accepted = is_accepted && (id == ParameterId::product_version ||
                                    as_.accepts_participant_parameter(static_cast<std::uint16_t>(id)));
    });
    return is_accepted;
  }

  Personality as_;
  std::function<void()> after_step_;
  TransportClient* client_ = nullptr;
};

}  // namespace simulator

// Usage: flood ADDRESS PID MALFORMED PARTICIPANTS
// Sends the first participant of domain 0 at ADDRESS, which is process PID, that many malformed datagrams and
// announcements of invented participants. It is for the private network of flood.py.

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/udp.hpp>
#include <fstream>
#include <iostream>
#include <rtpskit/discovery/participant_data.hpp>
#include <sstream>
#include <thread>
#include "../../fuzz/messages.hpp"

namespace {

using namespace rtpskit;
using namespace rtpskit::detail;
using namespace std::chrono_literals;
namespace ip = boost::asio::ip;

/// Its locators are on the link, where nothing listens: at a closed port of the other host, or at no host.
/// Half of them add a HEARTBEAT, which passes for an answer and so earns them proxies and a firmer hold on a
/// slot.
fuzz::Bytes announcement(fuzz::Random& random, std::array<std::uint8_t, 4> address) {
  ParticipantData info;
  info.guid = {random.prefix(), EntityId::participant};
  info.version = protocol_version;
  info.lease = random.flip() ? infinite : 100s;
  info.builtin_endpoints = 0xc3f;
  const fuzz::Bytes user_data(random.flip() ? 1000 : 0);
  info.user_data = user_data;
  address[3] = static_cast<std::uint8_t>(random.flip() ? 2 : 100 + random.below(32));
  const Locator locator = Locator::udp_v4(address, static_cast<std::uint16_t>(10'000 + random.below(20'000)));
  info.metatraffic_unicast = info.default_unicast = LocatorView{{&locator, 1}};

  fuzz::Bytes datagram(1472);
  wire::MessageBuilder message{datagram, info.guid.prefix};
  message.add({EntityId::spdp_reader, EntityId::spdp_writer},
              wire::OutgoingData{{1}, {}, {}, fuzz::payload_of(info)});
  if (random.flip())
    message.add({EntityId::sedp_publications_reader, EntityId::sedp_publications_writer},
                wire::Heartbeat{{1}, {1}, 1});
  datagram.resize(message.bytes().size());
  return datagram;
}

bool is_malformed(ByteView datagram) {
  wire::MessageReceiver receiver{datagram};
  while (const wire::Submessage* submessage = receiver.next()) {
    const auto* data = submessage->as<wire::Data>();
    ParticipantData info;
    if (data != nullptr && submessage->route.writer == EntityId::spdp_writer)
      return !Codec<ParticipantData>::deserialize(data->change.payload, info);
  }
  return receiver.error() != wire::MessageError::none;
}

fuzz::Bytes malformed(fuzz::Random& random, const fuzz::Corpus& valid) {
  fuzz::Bytes datagram = valid[random.below(valid.size())];
  do random.damage(datagram);
  while (!is_malformed(datagram));
  return datagram;
}

/// The bytes that wait in the UDP sockets of that process's host.
std::size_t backlog(const std::string& pid) {
  std::ifstream table{"/proc/" + pid + "/net/udp"};
  std::string line;
  if (!std::getline(table, line)) throw std::runtime_error{"the receiver has ended"};
  std::size_t total = 0;
  for (std::string queues; std::getline(table, line);) {
    std::istringstream{line} >> queues >> queues >> queues >> queues >> queues;
    total += std::stoul(queues.substr(queues.find(':') + 1), nullptr, 16);
  }
  return total;
}

void flood(const ip::address_v4& address, const std::string& pid, std::uint64_t bad, std::uint64_t invented) {
  fuzz::Random random{1};
  fuzz::Corpus valid;
  for (int i = 0; i < 1000; ++i)
    valid.insert(valid.end(), {announcement(random, address.to_bytes()), fuzz::RandomMessage{random}.bytes});
  std::erase_if(valid, [](const fuzz::Bytes& datagram) { return datagram.size() > 1472; });

  boost::asio::io_context io;
  ip::udp::socket socket{io, ip::udp::v4()};
  const std::uint64_t total = bad + invented;
  for (std::uint64_t sent = 0; sent < total; ++sent) {
    // What the kernel drops would test nothing, so it goes as fast as the receiver does.
    while (sent % 64 == 0 && backlog(pid) > 64 * 1024) std::this_thread::sleep_for(200us);
    const bool invents = (sent + 1) * invented / total > sent * invented / total;
    const fuzz::Bytes datagram =
        invents ? announcement(random, address.to_bytes()) : malformed(random, valid);
    const std::uint16_t port = invents || random.flip() ? 7410 : 7411;
    socket.send_to(boost::asio::buffer(datagram), {address, port});
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 5) throw std::invalid_argument{"usage: flood ADDRESS PID MALFORMED PARTICIPANTS"};
  flood(ip::make_address_v4(argv[1]), argv[2], std::stoull(argv[3]), std::stoull(argv[4]));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

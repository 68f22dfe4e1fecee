#include <iostream>
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/udp.hpp>
#include "weather.hpp"
using namespace rtpskit;

int main() {
  boost::asio::io_context io;
  Participant node{Udp{io, Range::localhost}};
  Reader<weather::Report, KeepLast<8>, BestEffort, Udp> reports{node, "reports"};
  reports.on_sample([](const weather::Report& report, const SampleInfo&) {
    std::cout << report.celsius << " C, " << report.rain.value_or(0) << " mm" << std::endl;
  });
  io.run();
}

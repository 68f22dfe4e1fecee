#pragma once

// What the author of a history, reliability or transport policy needs. docs/writing-policies.md describes it.

#include <rtpskit/history/history_policy.hpp>
#include <rtpskit/reliability/reliability_policy.hpp>
#include <rtpskit/transport/transport.hpp>

namespace rtpskit::policies {

// History.
using detail::Admission;
using detail::Occupancy;

// Reliability.
namespace wire = detail::wire;
using detail::Addressee;
using detail::after;
using detail::BestEffortReader;
using detail::long_ago;
using detail::Machines;
using detail::MessageSink;
using detail::more_to_send;
using detail::Proxy;
using detail::RemoteEndpoint;
using detail::SendCursor;
using detail::WriterContext;
using detail::WriterMachine;

// Transport.
using detail::IncomingDatagram;
using detail::OutgoingDatagram;
using detail::ProbedHost;
using detail::TransportClient;
using detail::TransportLocators;

}  // namespace rtpskit::policies

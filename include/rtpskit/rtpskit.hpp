#pragma once

// Everything but the transports, of which a program includes the one that it uses, and the optional features,
// which are in features.hpp.

#include <rtpskit/cdr/described_codec.hpp>
#include <rtpskit/cdr/raw.hpp>
#include <rtpskit/endpoint/reader.hpp>
#include <rtpskit/endpoint/writer.hpp>
#include <rtpskit/participant.hpp>
#include <rtpskit/static_participant.hpp>
#include <rtpskit/text.hpp>

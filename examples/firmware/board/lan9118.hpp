#pragma once

#include <lwip/netif.h>

/// A polled driver for the LAN9118 Ethernet controller, as QEMU has it.
namespace ethernet {

/// For `netif_add`.
err_t start(netif* interface);

/// Gives lwIP one frame. False if none waits; the interrupt line is then low until one arrives.
bool input(netif& interface);

}  // namespace ethernet

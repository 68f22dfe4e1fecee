#pragma once

#define NO_SYS 1
#define SYS_LIGHTWEIGHT_PROT 0  // No interrupt handler calls lwIP.
#define LWIP_NETCONN 0
#define LWIP_SOCKET 0
#define LWIP_TCP 0
#define LWIP_STATS 0
#define LWIP_IGMP 1
#define IP_REASSEMBLY 0
#define IP_FRAG 0

#define MEM_ALIGNMENT 4
#define MEM_SIZE 4096  // Headers, and datagrams that wait for ARP.
#define MEMP_NUM_UDP_PCB 2
#define MEMP_NUM_PBUF 1

// Each frame is dealt with before the next is read, and fits one buffer.
#define PBUF_POOL_SIZE 1
#define PBUF_POOL_BUFSIZE 1520

#pragma once

// lwIP as under an RTOS, with its own thread and with its core-locking assertions.
#define NO_SYS 0
#define LWIP_TCPIP_CORE_LOCKING 1
#define LOCK_TCPIP_CORE() port_lock_core()
#define UNLOCK_TCPIP_CORE() port_unlock_core()
#define LWIP_ASSERT_CORE_LOCKED() port_check_core_locked()

#define LWIP_NETCONN 0
#define LWIP_SOCKET 0
#define LWIP_TCP 0
#define LWIP_IGMP 1
#define CHECKSUM_CHECK_IP 0
#define CHECKSUM_CHECK_UDP 0
#define MEM_ALIGNMENT 8
#define MEM_SIZE 8192
#define MEMP_NUM_TCPIP_MSG_INPKT 32

// Small, so that most datagrams come as chains.
#define PBUF_POOL_BUFSIZE 128
#define PBUF_POOL_SIZE 128

project('lwip', version: '2.1.3')

# lwIP is configured by its user's lwipopts.h, so each user compiles these sources itself.
headers = include_directories('src/include', is_system: true)
sources = files('src/api/tcpip.c', 'src/netif/ethernet.c')
foreach name : [
  'def', 'inet_chksum', 'init', 'ip', 'mem', 'memp', 'netif', 'pbuf', 'stats', 'timeouts', 'udp',
  'ipv4/etharp', 'ipv4/icmp', 'ipv4/igmp', 'ipv4/ip4', 'ipv4/ip4_addr', 'ipv4/ip4_frag',
]
  sources += files('src/core' / name + '.c')
endforeach

/* IP addresses as the kernel takes them and as people write them. */
#pragma once

#include "policy/address.h"

#include <netinet/in.h>

union socket_address {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
};

union socket_address socket_address_of(const struct address *address, uint16_t port);
socklen_t socket_address_size(const union socket_address *address);

/* False for a family other than IPv4 and IPv6. */
MUST_USE bool socket_address_ip(const struct sockaddr *raw, struct address *address);

/* Takes "192.0.2.1:80", "[2001:db8::1]:80", "localhost:80", or any of them without the port. */
MUST_USE bool socket_address_parse(const char *text, uint16_t default_port, union socket_address *address);

bool socket_address_is_loopback(const union socket_address *address);
bool socket_address_is_everywhere(const union socket_address *address);

struct address_text socket_address_format(const union socket_address *address);

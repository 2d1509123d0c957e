#include "net/socket_address.h"

#include "policy/target.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

union socket_address socket_address_of(const struct address *address, uint16_t port)
{
    union socket_address result = {.ipv6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};

    if (address_is_ipv4(address)) {
        result.ipv4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
        memcpy(&result.ipv4.sin_addr, &address->bytes[12], 4);
    } else {
        memcpy(&result.ipv6.sin6_addr, address->bytes, 16);
    }
    return result;
}

socklen_t socket_address_size(const union socket_address *address)
{
    return address->any.sa_family == AF_INET ? sizeof address->ipv4 : sizeof address->ipv6;
}

bool socket_address_ip(const struct sockaddr *raw, struct address *address)
{
    const char *bytes = (const char *)raw;

    if (raw->sa_family == AF_INET)
        *address = address_from_ipv4(bytes + offsetof(struct sockaddr_in, sin_addr));
    else if (raw->sa_family == AF_INET6)
        memcpy(address->bytes, bytes + offsetof(struct sockaddr_in6, sin6_addr), 16);
    return raw->sa_family == AF_INET || raw->sa_family == AF_INET6;
}

bool socket_address_parse(const char *text, uint16_t default_port, union socket_address *address)
{
    struct slice port_text;
    struct slice host = target_split_port(slice_of(text), &port_text);
    struct address ip;
    uint64_t port = default_port;

    if (!address_parse(slice_equals_nocase(host, "localhost") ? slice_of("127.0.0.1") : host, &ip) ||
        (port_text.length > 0 && !slice_to_number(port_text, UINT16_MAX, &port)))
        return false;
    *address = socket_address_of(&ip, (uint16_t)port);
    return true;
}

bool socket_address_is_loopback(const union socket_address *address)
{
    if (address->any.sa_family == AF_INET)
        return ntohl(address->ipv4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    return IN6_IS_ADDR_LOOPBACK(&address->ipv6.sin6_addr);
}

bool socket_address_is_everywhere(const union socket_address *address)
{
    if (address->any.sa_family == AF_INET)
        return address->ipv4.sin_addr.s_addr == INADDR_ANY;
    return IN6_IS_ADDR_UNSPECIFIED(&address->ipv6.sin6_addr);
}

struct address_text socket_address_format(const union socket_address *address)
{
    struct address_text result;
    struct address ip;

    INVARIANT(socket_address_ip(&address->any, &ip));
    bool is_ipv4 = address_is_ipv4(&ip);
    snprintf(result.text, sizeof result.text, "%s%.45s%s:%u", is_ipv4 ? "" : "[", address_format(&ip).text,
             is_ipv4 ? "" : "]", ntohs(address->ipv4.sin_port));
    return result;
}

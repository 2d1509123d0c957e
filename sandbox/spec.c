#include "sandbox/spec.h"

struct address_text spec_outside_address(const struct spec *spec, uint16_t port)
{
    union socket_address address = spec->publish_address;

    address.ipv4.sin_port = htons(port);
    return socket_address_format(&address);
}

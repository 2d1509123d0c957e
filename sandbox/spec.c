#include "sandbox/spec.h"

#include "base/arena.h"

struct address_text spec_outside_address(const struct spec *spec, uint16_t port)
{
    union socket_address address = spec->publish_address;

    address.ipv4.sin_port = htons(port);
    return socket_address_format(&address);
}

bool spec_has_inside_link(const struct spec *spec)
{
    return !spec->has_old_sidecar && (spec->inside.is_transparent || spec->inside.host_ports.count > 0 ||
                                      (spec->image && spec->settings.ports.count > 0));
}

const char *spec_site(const struct spec *spec)
{
    return arena_format("%.12s.localhost", spec->identity.instance.text);
}

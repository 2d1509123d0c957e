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

bool spec_allow_ssh(const struct spec *spec, struct policy *policy, struct error *error)
{
    for (size_t i = 0; i < spec->ssh_services.count; i++) {
        struct problems *problems = arena_alloc(sizeof *problems);
        struct services one = {0};
        bool is_there = false;

        service_add_text(&one, slice_of(spec->ssh_services.items[i]), problems);
        for (size_t j = 0; one.count > 0 && j < policy->services.count; j++)
            is_there |= policy->services.items[j].port == one.items->port &&
                        strcmp(policy->services.items[j].host.text, one.items->host.text) == 0;
        if (one.count > 0 && !is_there)
            service_add(&policy->services, one.items, problems, (struct place){0});
        free(one.items);
        if (problems->count > 0)
            return error_add_from(error, "--ssh", "%s", problems->kept[0].text);
    }
    return true;
}

#include "policy/upstream_proxy.h"

#include <stdio.h>

struct upstream_proxy_url upstream_proxy_url(const struct upstream_proxy *upstream)
{
    struct upstream_proxy_url url = {""};

    if (upstream->port)
        snprintf(url.text, sizeof url.text, "http://%s:%u", upstream->host.text, upstream->port);
    return url;
}

#include "config/import/squid_match.h"

static struct squid_match exactly(unsigned kinds)
{
    return (struct squid_match){kinds, kinds};
}

static struct squid_match match_ports(struct slice value)
{
    struct slice last_text = slice_tail(value, '-');
    uint64_t first;
    uint64_t last;

    if (!slice_to_number(slice_cut(&value, '-'), UINT16_MAX, &first) ||
        !slice_to_number(last_text, UINT16_MAX, &last))
        return SQUID_MATCH_UNKNOWN;
    return exactly((first <= PORT_HTTP && PORT_HTTP <= last ? SQUID_HTTP : 0) |
                   (first <= PORT_HTTPS && PORT_HTTPS <= last ? SQUID_HTTPS : 0));
}

static struct squid_match match_value(struct slice type, struct slice value)
{
    if (slice_span(value, "\"'") > 0)
        return SQUID_MATCH_UNKNOWN; /* a file */
    if (slice_equals(type, "port"))
        return match_ports(value);
    if (slice_equals(type, "method"))
        return slice_equals_nocase(value, "CONNECT") ? exactly(SQUID_HTTPS)
                                                     : (struct squid_match){0, SQUID_HTTP};
    if (slice_equals(type, "proto") && slice_equals_nocase(value, "HTTP"))
        return (struct squid_match){SQUID_HTTP, SQUID_BOTH};
    if (slice_equals(type, "src") && slice_equals(value, "all"))
        return exactly(SQUID_BOTH);
    return SQUID_MATCH_UNKNOWN;
}

struct squid_match squid_match_acl(const struct squid_acl *acl)
{
    struct squid_match match = {0};

    for (size_t i = 0; i < acl->values.count; i++) {
        struct squid_match one = match_value(acl->type, acl->values.items[i].text);

        match.always |= one.always;
        match.sometimes |= one.sometimes;
    }
    return acl->values.count > 0 ? match : SQUID_MATCH_UNKNOWN;
}

bool squid_match_built_in(struct slice name, struct squid_match *match)
{
    /* Postern refuses loopback and link-local addresses itself, and has no cache manager. */
    static const struct {
        const char *name;
        unsigned kinds;
    } acls[] = {
        {"all", SQUID_BOTH}, {"CONNECT", SQUID_HTTPS}, {"manager"}, {"to_localhost"}, {"to_linklocal"}};

    for (size_t i = 0; i < COUNT_OF(acls); i++) {
        if (slice_equals_nocase(name, acls[i].name)) {
            *match = exactly(acls[i].kinds);
            return true;
        }
    }
    return false;
}

#include "proxy/process/pod.h"

#include "net/dns_client.h"
#include "policy/grant_table.h"
#include "system/file.h"
#include "system/inside_link.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define KEPT_RESOLV_CONF POD_KEPT_FOLDER "/resolv.conf"

static const char *variable(const char *name)
{
    const char *value = getenv(name);

    return value ? value : "";
}

bool pod_read_identity(struct audit_identity *identity, struct error *error)
{
    struct request_id uid;

    if (!request_id_parse_uuid(slice_of(variable(POD_UID)), &uid) || !variable(POD_NAME)[0])
        return error_add(error, "--pod needs the variables that `postern inject` sets, such as " POD_UID);
    snprintf(identity->instance.text, sizeof identity->instance.text, "%s", uid.text);
    snprintf(identity->sandbox, sizeof identity->sandbox, "%s.%s", variable(POD_NAMESPACE),
             variable(POD_NAME));
    return true;
}

/*
 * A pod's containers share /etc/hosts and /etc/resolv.conf, and a root among them can write both. So the
 * first is not used, and the second only as it was before any of them ran.
 */
bool pod_pin_resolver(union socket_address *dns, struct string_list *search_domains, struct error *error)
{
    bool has_dns = false;

    dns_client_ignore_hosts_file();
    if (!file_is_regular(KEPT_RESOLV_CONF) &&
        !file_write(KEPT_RESOLV_CONF, slice_of(file_read_text("/etc/resolv.conf")), 0600))
        return error_add(error, "cannot write " KEPT_RESOLV_CONF ": %s", strerror(errno));
    for (struct slice lines = slice_of(file_read_text(KEPT_RESOLV_CONF)); lines.length > 0;) {
        struct slice words = slice_trim(slice_cut(&lines, '\n'));
        struct slice keyword = slice_cut(&words, ' ');

        if (slice_equals(keyword, "nameserver") && !has_dns)
            has_dns = socket_address_parse(arena_copy(words), INSIDE_DNS_PORT, dns);
        while (slice_equals(keyword, "search") && words.length > 0) {
            struct slice domain = slice_cut(&words, ' ');

            if (domain.length > 1)
                STRING_LIST_ADD(
                    search_domains,
                    arena_copy(slice_first(domain, domain.length - (domain.data[domain.length - 1] == '.'))));
        }
    }
    return has_dns || error_add(error, "the pod's /etc/resolv.conf names no resolver");
}

bool pod_read_gateway(struct gateway_endpoint **gateway, struct error *error)
{
    if (!variable(POD_GATEWAY)[0])
        return true;
    if (!(*gateway = calloc(1, sizeof **gateway)))
        return error_add(error, "out of memory");
    (*gateway)->authority_pem = getenv(POD_GATEWAY_AUTHORITY);
    (*gateway)->pod_token_path = POD_TOKEN_FOLDER "/" POD_TOKEN_KEY;
    return gateway_endpoint_parse_url(*gateway, variable(POD_GATEWAY), error);
}

struct fetched_base pod_base_policy(void)
{
    struct slice text = slice_of(variable(POD_BASE_POLICY));

    if (text.length == 0)
        return (struct fetched_base){0};
    return (struct fetched_base){
        .name = "of the cluster", .text = text, .digest = arena_string(sha256_of(text).text)};
}

struct slice pod_node_addresses(void)
{
    return slice_of(variable(POD_NODE_ADDRESSES));
}

struct policy_source pod_policy_source(void)
{
    static const char *files[] = {POD_POLICY_FILE, NULL};
    const char *fallback = variable(POD_DEFAULT_POLICY);

    if (file_is_regular(POD_POLICY_FILE))
        return (struct policy_source){.files = {files, 1}};
    return (struct policy_source){"the default policy", fallback[0] ? fallback : "network: {}"};
}

/* The kubelet writes a new folder, and then swaps a link. */
bool pod_policy_has_changed(void)
{
    static struct stat before;
    struct stat now = {0};

    stat(POD_POLICY_FILE, &now);
    bool has_changed =
        now.st_ino != before.st_ino || memcmp(&now.st_ctim, &before.st_ctim, sizeof now.st_ctim) != 0;

    before = now;
    return has_changed;
}

bool pod_choose_placeholders(struct secrets *secrets, struct error *error)
{
    for (struct secret *secret = secrets->items; secret < secrets->items + secrets->count; secret++) {
        char text[KIB];

        snprintf(text, sizeof text, POD_PLACEHOLDER_FORMAT, secret->name);
        const char *fault = secret->placeholder ? NULL : secret_set_placeholder(secret, slice_of(text));

        if (fault)
            return error_add(error, "the secret %s gets no placeholder: %s", secret->name, fault);
        secret->has_fixed_placeholder = true;
    }
    return true;
}

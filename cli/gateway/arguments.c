#include "cli/gateway/arguments.h"

#include <string.h>

#include "approval/client/local_gateway.h"
#include "approval/gateway/roles.h"
#include "net/tcp_listen.h"
#include "system/path.h"

static bool check_groups(const struct gateway_arguments *arguments, struct error *error)
{
    for (size_t i = 0; i < arguments->groups.count; i++) {
        const char *role = strrchr(arguments->groups.items[i], '=');

        if (!role || role == arguments->groups.items[i] || !roles_named(slice_of(role + 1)))
            return error_add(error, "--group cannot be \"%s\": write GROUP=ROLE, with " ROLES_HINT,
                             arguments->groups.items[i]);
    }
    return arguments->groups.count == 0 || arguments->files[GATEWAY_FILE_PROXY_TOKEN] ||
           error_add(error,
                     "--group needs --proxy-token-file: groups count only from a trusted sign-in proxy");
}

static bool check_url(const char *url, struct error *error)
{
    struct gateway_endpoint parsed;
    struct error unsaid = {0};
    bool is_right = !url || (gateway_endpoint_parse_url(&parsed, url, &unsaid) && !parsed.is_unix);

    error_clear(&unsaid);
    return is_right ||
           error_add(error, "--url cannot be \"%s\": write it like https://approvals.example.org", url);
}

bool gateway_arguments_check(struct gateway_arguments *arguments, struct error *error)
{
    struct hostname name;

    for (size_t i = 0; i < arguments->names.count; i++) {
        enum hostname_status status = hostname_parse_unicode(slice_of(arguments->names.items[i]), &name);

        if (status != HOSTNAME_VALID)
            return error_add(error, "--host cannot be \"%s\", as %s: write a name without a port",
                             arguments->names.items[i], hostname_explain(status));
    }
    if (!arguments->files[GATEWAY_FILE_CERTIFICATE] != !arguments->files[GATEWAY_FILE_KEY])
        return error_add(error, "--tls-cert and --tls-key go together: give both");
    /* Links stay as they are, since a renewal swaps them. */
    for (const char **file = arguments->files; file < arguments->files + GATEWAY_FILE_COUNT; file++) {
        if (*file && (*file)[0] != '/' && path_real("."))
            *file = arena_format("%s/%s", path_real("."), *file);
    }
    return check_groups(arguments, error) && check_url(arguments->url, error) &&
           tcp_listen_parse("--listen", arguments->listen, LOCAL_GATEWAY_USUAL_PORT, &arguments->address,
                            error);
}

struct string_list gateway_arguments_to_flags(const struct gateway_arguments *arguments)
{
    static const char *const file_flags[GATEWAY_FILE_COUNT] = {
        "--tls-cert", "--tls-key", "--proxy-token-file", "--base-policy", "--webhook-file"};
    struct string_list flags = {0};

    if (arguments->listen)
        STRING_LIST_ADD(&flags, "--listen", arguments->listen);
    if (arguments->url)
        STRING_LIST_ADD(&flags, "--url", arguments->url);
    for (size_t i = 0; i < arguments->names.count; i++)
        STRING_LIST_ADD(&flags, "--host", arguments->names.items[i]);
    for (size_t i = 0; i < arguments->groups.count; i++)
        STRING_LIST_ADD(&flags, "--group", arguments->groups.items[i]);
    for (size_t i = 0; i < GATEWAY_FILE_COUNT; i++) {
        if (arguments->files[i])
            STRING_LIST_ADD(&flags, file_flags[i], arguments->files[i]);
    }
    return flags;
}

struct string_list gateway_arguments_names(const struct gateway_arguments *arguments)
{
    struct string_list names = {0};
    struct gateway_endpoint parsed;

    for (size_t i = 0; i < arguments->names.count; i++)
        STRING_LIST_ADD(&names, arguments->names.items[i]);
    if (arguments->url && gateway_endpoint_parse_url(&parsed, arguments->url, &(struct error){0}) &&
        parsed.name.text[0])
        STRING_LIST_ADD(&names, arena_string(parsed.name.text));
    return names;
}

const char *gateway_arguments_url(const struct gateway_arguments *arguments)
{
    const char *url = arguments->url;
    const char *scheme = arguments->files[GATEWAY_FILE_CERTIFICATE] ? "https" : "http";
    unsigned port = ntohs(arguments->address.ipv4.sin_port);

    if (url)
        return arena_format("%.*s", (int)strlen(url) - (url[strlen(url) - 1] == '/'), url);
    if (arguments->files[GATEWAY_FILE_CERTIFICATE] && arguments->names.count > 0)
        return arena_format("https://%s:%u", arguments->names.items[0], port);
    if (socket_address_is_everywhere(&arguments->address))
        return arena_format("%s://localhost:%u", scheme, port);
    return arena_format("%s://%s", scheme, socket_address_format(&arguments->address).text);
}

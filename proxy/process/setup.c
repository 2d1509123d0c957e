#include "proxy/process/setup.h"

#include "base/json.h"
#include "config/document.h"
#include "system/lines.h"

#include <stdio.h>
#include <unistd.h>

#define COPY_TEXT(into, text) ((size_t)snprintf(into, sizeof(into), "%s", text) < sizeof(into))

static bool read_refused(const json_t *list, struct options *options)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (!options_add_refused(options, json_string_value(json_array_get(list, i))))
            return false;
    }
    return true;
}

static bool read_published(json_t *relay, struct published_options *options)
{
    const char *header = RELAY_TOKEN_HEADER;
    const char *host = NULL;
    const char *token;
    json_t *ports;

    if (json_unpack(relay, "{ss s?s s?s so}", "token", &token, "header", &header, "host", &host, "ports",
                    &ports) != 0 ||
        json_array_size(ports) > PUBLISHED_PORTS_MAX || !token[0] || !COPY_TEXT(options->token, token) ||
        !COPY_TEXT(options->header, header))
        return false;
    options->has_host = host != NULL;
    if (!COPY_TEXT(options->site, json_text(relay, "site")))
        return false;
    if (!host || hostname_parse(slice_of(host), &options->host) == HOSTNAME_VALID)
        host = "127.0.0.1";
    for (; options->count < json_array_size(ports); options->count++) {
        struct published_port *published = &options->ports[options->count];
        const char *listen;
        int port;

        if (json_unpack(json_array_get(ports, options->count), "{ss si}", "listen", &listen, "port", &port) ||
            !socket_address_parse(listen, 0, &published->listen) ||
            !socket_address_parse(host, (uint16_t)port, &published->destination))
            return false;
    }
    return true;
}

static bool read_fields(json_t *setup, struct options *options)
{
    const char *sandbox;
    const char *instance;
    const char *listen = NULL;
    json_t *refuse;
    json_t *relay = NULL;
    int version;

    if (json_unpack(setup, "{si ss ss so s?s s?o}", "v", &version, "name", &sandbox, "instance", &instance,
                    "refuse", &refuse, "listen", &listen, "relay", &relay) != 0)
        return false;
    if (json_object_get(setup, "authority"))
        options->tls_setup = json_pack("{sO sO*}", "authority", json_object_get(setup, "authority"),
                                       "trusted", json_object_get(setup, "trusted"));
    options->inherits_listener = !listen;
    options->has_inside = json_is_true(json_object_get(setup, "inside"));
    options->asks = json_is_true(json_object_get(setup, "asks"));
    options->forgets_denials = json_is_true(json_object_get(setup, "forgets_denials"));
    options->shows_uuids = json_is_true(json_object_get(setup, "shows_uuids"));
    options->awaits_probe = !json_is_true(json_object_get(setup, "unprobed"));
    options->has_metrics = json_object_get(setup, "metrics") != NULL;
    return version == CHANNEL_VERSION &&
           (!options->has_metrics ||
            socket_address_parse(json_text(setup, "metrics"), 0, &options->metrics)) &&
           COPY_TEXT(options->identity.sandbox, sandbox) &&
           COPY_TEXT(options->identity.instance.text, instance) && read_refused(refuse, options) &&
           (!listen || socket_address_parse(listen, 0, &options->listen)) &&
           (!relay || read_published(relay, &options->published));
}

bool setup_parse(struct slice line, struct options *options, struct policy *policy, struct error *error)
{
    json_t *setup = json_parse(line, 0);
    bool is_valid = read_fields(setup, options);

    if (!is_valid)
        error_add(error, "standard input does not start with a setup line of version %d and at most 8 MiB",
                  CHANNEL_VERSION);
    is_valid = is_valid && channel_read_policy(setup, policy, error);
    json_decref(setup);
    return is_valid;
}

bool setup_read(struct options *options, struct policy *policy, struct error *error)
{
    struct lines input = {.limit = DOCUMENT_SIZE_MAX};
    bool is_valid = setup_parse(lines_await(&input, STDIN_FILENO, -1), options, policy, error);

    lines_free(&input);
    return is_valid;
}

#include "config/upstream_proxy_type.h"

#include "config/scalar_types.h"
#include "policy/upstream_proxy.h"

#include <openssl/evp.h>
#include <stdio.h>
#include <string.h>

static const char *const connect_by_words[] = {"address", "name", NULL};

enum {
    URL,
    USERNAME,
    PASSWORD,
    CONNECT_BY,
    KEY_COUNT
};
static const char *const keys[KEY_COUNT + 1] = {"url", "username", "password", "connect_by"};

static bool is_from_a_variable(const struct config_field *field)
{
    return slice_starts_with(field->value->text, "$") && !slice_starts_with(field->value->text, "$$");
}

/* RFC 7617. */
static const char *set_credentials(struct upstream_proxy *upstream, struct slice username,
                                   struct slice password)
{
    char joined[UPSTREAM_CREDENTIALS_MAX + 1];
    int length = snprintf(joined, sizeof joined, "%.*s:%.*s", SLICE_ARGS(username), SLICE_ARGS(password));

    if (length > UPSTREAM_CREDENTIALS_MAX || slice_has(username, ':'))
        return "the user name cannot have a colon, and with the password it has at most 511 bytes";
    EVP_EncodeBlock((unsigned char *)upstream->authorization, (const unsigned char *)joined, length);
    return NULL;
}

static const char *read_user_information(struct upstream_proxy *upstream, struct slice text)
{
    char decoded[2][UPSTREAM_CREDENTIALS_MAX + 1];
    struct slice username = slice_cut(&text, ':');

    if (!slice_percent_decode(username, decoded[0], sizeof decoded[0]) ||
        !slice_percent_decode(text, decoded[1], sizeof decoded[1]))
        return "its credentials are too long, or have a % that is not written %25";
    return set_credentials(upstream, slice_of(decoded[0]), slice_of(decoded[1]));
}

static const char *read_url(struct upstream_proxy *upstream, struct slice text, bool may_have_credentials)
{
    struct url url = {slice_of("http"), text, slice_of("")};
    struct target target;

    if (target_split_url(text, &url) && !slice_equals_nocase(url.scheme, "http"))
        return "only a proxy that speaks plain HTTP can be used: write http://HOST:PORT";
    struct slice authority = slice_tail(url.authority, '@');
    if (slice_has(url.rest, '@'))
        return "a /, ? or # in its credentials must be written %2F, %3F or %23";
    if (slice_span(url.rest, "/") < url.rest.length ||
        target_parse_unicode(authority, PORT_HTTP, &target).reason ||
        (target.is_literal && !target.has_address))
        return "write it like http://proxy.corp.example:3128";
    upstream->host = target_host_text(&target);
    upstream->port = target.port;
    if (authority.length == url.authority.length)
        return NULL;
    if (!may_have_credentials)
        return "credentials do not belong in the file: put the whole URL in a variable, and write $NAME";
    return read_user_information(upstream,
                                 slice_first(url.authority, url.authority.length - authority.length - 1));
}

static void report(struct config *config, const struct config_field *field, const char *fault)
{
    if (fault)
        problems_add(config->problems, field->value->place, "upstream_proxy cannot be used: %s", fault);
}

static void read_upstream_proxy(struct config *config, const struct key *key,
                                const struct config_field *field, void *value)
{
    struct upstream_proxy *upstream = value;
    struct config_field found[KEY_COUNT] = {*field};
    struct slice url;
    struct slice username;
    struct slice password;

    (void)key;
    if (!config_is_blank(field))
        *upstream = (struct upstream_proxy){0}; /* an earlier file's credentials are not for this proxy */
    if (field->value->kind == NODE_MAPPING) {
        config_block(config, field, keys, found, config_refuse_unknown_key);
        if (!config_is_given(&found[URL]))
            report(config, field, "it needs a url");
    }
    if (config_text(config, &found[URL], &url))
        report(config, &found[URL], read_url(upstream, url, is_from_a_variable(&found[URL])));
    upstream->connects_by_name = config_word(config, &found[CONNECT_BY], connect_by_words, 0);

    if (config_is_given(&found[USERNAME]) != config_is_given(&found[PASSWORD]))
        report(config, field, "username and password go together");
    else if (config_is_given(&found[PASSWORD]) && !is_from_a_variable(&found[PASSWORD]))
        report(config, &found[PASSWORD],
               "the password does not belong in the file: put it in a variable, and write $NAME");
    else if (config_text(config, &found[USERNAME], &username) &&
             config_text(config, &found[PASSWORD], &password))
        report(config, &found[USERNAME], set_credentials(upstream, username, password));
}

static void describe_upstream_proxy(const struct key *key, const void *value, struct key_sink *sink)
{
    const struct upstream_proxy *upstream = value;

    if (upstream->port)
        sink->take(sink, key, upstream->connects_by_name ? " by name" : "",
                   upstream_proxy_url(upstream).text);
}

/* Without the credentials, which the channel carries apart. */
static json_t *upstream_proxy_to_json(const struct key *key, const void *value)
{
    const struct upstream_proxy *upstream = value;

    (void)key;
    if (!upstream->port)
        return json_null();
    return json_pack("{ss ss}", "url", upstream_proxy_url(upstream).text, "connect_by",
                     connect_by_words[upstream->connects_by_name]);
}

const struct key_type type_upstream_proxy = {
    .read = read_upstream_proxy,
    .describe = describe_upstream_proxy,
    .to_json = upstream_proxy_to_json,
    .schema = "{'type': ['string', 'object', 'null'], 'additionalProperties': false, 'properties': {"
              " 'url': {'description': 'like http://proxy.example:3128', 'type': ['string', 'null']},"
              " 'username': " SCHEMA_TEXT ", 'password': " SCHEMA_VARIABLE ","
              " 'connect_by': {'description': 'name leaves the address check to that proxy',"
              "                'anyOf': [{'enum': ['address', 'name', null]}, " SCHEMA_VARIABLE "]}}}",
};

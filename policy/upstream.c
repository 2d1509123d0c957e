#include "policy/upstream.h"

#include <openssl/evp.h>
#include <stdio.h>
#include <string.h>

const char *const upstream_connect_by_words[] = {"address", "name", NULL};

enum {
    URL,
    USERNAME,
    PASSWORD,
    CONNECT_BY,
    KEY_COUNT
};
static const char *const keys[KEY_COUNT + 1] = {"url", "username", "password", "connect_by"};

static bool is_from_a_variable(const struct setting *setting)
{
    return slice_starts_with(setting->value->text, "$") && !slice_starts_with(setting->value->text, "$$");
}

/* RFC 7617. */
static const char *set_credentials(struct upstream *upstream, struct slice username, struct slice password)
{
    char joined[UPSTREAM_CREDENTIALS_MAX + 1];
    int length = snprintf(joined, sizeof joined, "%.*s:%.*s", SLICE_ARGS(username), SLICE_ARGS(password));

    if (length > UPSTREAM_CREDENTIALS_MAX || slice_has(username, ':'))
        return "the user name cannot have a colon, and with the password it has at most 511 bytes";
    EVP_EncodeBlock((unsigned char *)upstream->authorization, (const unsigned char *)joined, length);
    return NULL;
}

static const char *read_user_information(struct upstream *upstream, struct slice text)
{
    char decoded[2][UPSTREAM_CREDENTIALS_MAX + 1];
    struct slice username = slice_cut(&text, ':');

    if (!slice_percent_decode(username, decoded[0], sizeof decoded[0]) ||
        !slice_percent_decode(text, decoded[1], sizeof decoded[1]))
        return "its credentials are too long, or have a % that is not written %25";
    return set_credentials(upstream, slice_of(decoded[0]), slice_of(decoded[1]));
}

static const char *read_url(struct upstream *upstream, struct slice text, bool may_have_credentials)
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

static void report(struct config *config, const struct setting *setting, const char *fault)
{
    if (fault)
        problems_add(config->problems, setting->value->place, "upstream_proxy cannot be used: %s", fault);
}

void upstream_read(struct config *config, const struct setting *setting, struct upstream *upstream)
{
    struct setting found[KEY_COUNT] = {*setting};
    struct slice url;
    struct slice username;
    struct slice password;

    if (!setting->value)
        return;
    if (setting->value->kind == NODE_MAPPING) {
        config_block(config, setting, keys, found, config_refuse_unknown_key);
        if (!config_is_given(&found[URL]))
            report(config, setting, "it needs a url");
    }
    if (config_text(config, &found[URL], &url))
        report(config, &found[URL], read_url(upstream, url, is_from_a_variable(&found[URL])));
    upstream->connects_by_name = config_word(config, &found[CONNECT_BY], upstream_connect_by_words, 0);

    if (config_is_given(&found[USERNAME]) != config_is_given(&found[PASSWORD]))
        report(config, setting, "username and password go together");
    else if (config_is_given(&found[PASSWORD]) && !is_from_a_variable(&found[PASSWORD]))
        report(config, &found[PASSWORD],
               "the password does not belong in the file: put it in a variable, and write $NAME");
    else if (config_text(config, &found[USERNAME], &username) &&
             config_text(config, &found[PASSWORD], &password))
        report(config, &found[USERNAME], set_credentials(upstream, username, password));
}

struct upstream_url upstream_url(const struct upstream *upstream)
{
    struct upstream_url url = {""};

    if (upstream->port)
        snprintf(url.text, sizeof url.text, "http://%s:%u", upstream->host.text, upstream->port);
    return url;
}

#include "config/digest.h"

/* The plain SHA-256 calls need none of OpenSSL's start-up, which would double the sidecar's memory. */
#define OPENSSL_API_COMPAT 10101
#include <openssl/sha.h>

#include <stdio.h>
#include <string.h>

/* The terminators keep one field from running into the next. */
static void add_text(struct sha256 *hash, const char *key, const char *value)
{
    sha256_add(hash, (struct slice){key, strlen(key) + 1});
    sha256_add(hash, (struct slice){value, strlen(value) + 1});
}

static void add_number(struct sha256 *hash, const char *key, uint64_t value)
{
    char text[24];

    snprintf(text, sizeof text, "%llu", (unsigned long long)value);
    add_text(hash, key, text);
}

static bool add_rules(struct sha256 *hash, const char *key, const struct ruleset *set)
{
    const char **texts = ruleset_sorted(set);

    if (!texts)
        return false;
    for (size_t i = 0; i < set->count; i++)
        add_text(hash, key, texts[i]);
    free(texts);
    return true;
}

/* Stored digests must outlast releases: add a new key only when its value is not the default. */
bool digest_policy(const struct policy *policy, struct digest *digest)
{
    struct sha256 hash;

    hash = sha256_begin();
    add_text(&hash, "mode", policy_mode_words[policy->mode]);
    if (!add_rules(&hash, "allow", &policy->allow) || !add_rules(&hash, "deny", &policy->deny))
        return false;
    add_text(&hash, "approval", policy_approval_words[policy->approval]);
    add_number(&hash, "temporary_grant_ttl", policy->temporary_grant_ttl);
    add_number(&hash, "approval_wait", policy->approval_wait);
    add_text(&hash, "ech", policy_ech_words[policy->ech]);
    add_number(&hash, "synthetic_dns", policy->synthetic_dns);
    add_text(&hash, "proxy_image", policy->proxy_image);
    add_number(&hash, "connections", policy->limits.connections);
    add_number(&hash, "memory_mib", policy->limits.memory_mib);
    add_number(&hash, "head_timeout", policy->limits.head_timeout);
    add_number(&hash, "connect_timeout", policy->limits.connect_timeout);
    add_number(&hash, "idle_timeout", policy->limits.idle_timeout);
    if (!policy->enforces)
        add_number(&hash, "enforce", false);
    for (size_t i = 0; i < policy->services.count; i++)
        add_text(&hash, "service", service_format(&policy->services.items[i]).text);
    if (policy->upstream.port)
        add_text(&hash, policy->upstream.connects_by_name ? "upstream_proxy by name" : "upstream_proxy",
                 upstream_url(&policy->upstream).text);
    if (policy->upload_limit)
        add_number(&hash, "upload_limit", policy->upload_limit);
    *digest = sha256_end(&hash);
    return true;
}

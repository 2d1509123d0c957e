#include "policy/secret.h"

#include <stdlib.h>

#include "base/random_id.h"
#include "base/wipe.h"

#define RANDOM_PART_MIN 24
#define PLACEHOLDER_MAX 255

static int compare_secrets(const void *one, const void *other)
{
    return strcmp(((const struct secret *)one)->name, ((const struct secret *)other)->name);
}

void secrets_add(struct secrets *secrets, struct secret *secret, struct problems *problems,
                 struct place place)
{
    struct secret *earlier = secrets_find(secrets, secret->name);

    if (earlier && earlier->is_of_an_earlier_layer) {
        secret_free(earlier);
        *earlier = *secret;
        return;
    }

    bool is_repeated = earlier != NULL;
    struct secret *items = !is_repeated && secrets->count < SECRETS_MAX
                               ? reallocarray(secrets->items, secrets->count + 1, sizeof *items)
                               : NULL;

    if (items) {
        items[secrets->count++] = *secret;
        qsort(items, secrets->count, sizeof *items, compare_secrets);
        secrets->items = items;
        return;
    }
    if (is_repeated)
        problems_add(problems, place, "there are two secrets named %s: keep one, and join their hosts",
                     secret->name);
    else
        problems_add(problems, place, "there is room for %d secrets at most", SECRETS_MAX);
    secret_free(secret);
}

struct secret *secrets_find(const struct secrets *secrets, const char *name)
{
    for (size_t i = 0; i < secrets->count; i++) {
        if (strcmp(secrets->items[i].name, name) == 0)
            return &secrets->items[i];
    }
    return NULL;
}

const struct ruleset_entry *secrets_match(const struct secrets *secrets, const struct hostname *host)
{
    const struct ruleset_entry *rule = NULL;

    for (size_t i = 0; !rule && i < secrets->count; i++)
        rule = ruleset_match(&secrets->items[i].hosts, host);
    return rule;
}

/* Clients choose a header, or refuse a key, by these. A guess at others could copy a part of the value. */
struct slice secret_public_prefix(struct slice value)
{
    static const char *const prefixes[] = {
        "sk-ant-api03-", "sk-ant-oat01-", "sk-ant-",  "sk-proj-",    "sk-svcacct-", "sk-or-v1-",
        "sk-",           "sk_live_",      "sk_test_", "github_pat_", "ghp_",        "gho_",
        "ghu_",          "ghs_",          "glpat-",   "hf_",         "npm_",        "pypi-",
        "xoxb-",         "xoxp-",         "AIza",     "gsk_",        "xai-"};

    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (slice_starts_with(value, prefixes[i]))
            return slice_of(prefixes[i]);
    }
    return slice_of("");
}

static const char *set_random_placeholder(struct secret *secret)
{
    char text[PLACEHOLDER_MAX + sizeof(struct random_id)];
    struct writer placeholder = WRITER_OVER(text);
    struct slice value = slice_first(slice_of(secret->value), PLACEHOLDER_MAX);

    writer_slice(&placeholder, secret_public_prefix(value));
    size_t length = placeholder.length + RANDOM_PART_MIN > value.length ? placeholder.length + RANDOM_PART_MIN
                                                                        : value.length;
    while (placeholder.length < length)
        writer_text(&placeholder, random_id().text);
    return secret_set_placeholder(secret, slice_first(writer_result(&placeholder), length));
}

static bool check_placeholder(const struct secrets *secrets, const struct secret *secret, struct error *error)
{
    for (size_t index = 0; index < secrets->count; index++) {
        const struct secret *other = &secrets->items[index];

        if (secret->has_fixed_placeholder && other->value && strlen(other->value) >= SECRET_PLACEHOLDER_MIN &&
            strstr(secret->placeholder, other->value))
            return error_add(error,
                             "the placeholder of %s holds the value of %s, which the sandbox would then see: "
                             "write another",
                             secret->name, other->name);
        if (other != secret && other->placeholder && strstr(secret->placeholder, other->placeholder))
            return error_add(error, "the placeholder of %s holds that of %s: give each its own", secret->name,
                             other->name);
    }
    return true;
}

bool secrets_choose_placeholders(struct secrets *secrets, const struct secrets *before, struct error *error)
{
    for (size_t index = 0; index < secrets->count; index++) {
        struct secret *secret = &secrets->items[index];
        const struct secret *earlier = before ? secrets_find(before, secret->name) : NULL;
        const char *fault = NULL;

        if (!secret->placeholder && secret->value)
            fault = earlier ? secret_set_placeholder(secret, slice_of(earlier->placeholder))
                            : set_random_placeholder(secret);
        if (fault)
            return error_add(error, "the secret %s gets no placeholder: %s", secret->name, fault);
        if (secret->placeholder && !check_placeholder(secrets, secret, error))
            return false;
    }
    return true;
}

void secrets_free(struct secrets *secrets)
{
    for (size_t i = 0; i < secrets->count; i++)
        secret_free(&secrets->items[i]);
    free(secrets->items);
    *secrets = (struct secrets){0};
}

static const char *set_text(char **text, struct slice value)
{
    if (value.length == 0)
        return "it is empty";
    if (value.length > SECRET_VALUE_MAX)
        return "it is longer than 8 KiB";
    for (size_t i = 0; i < value.length; i++) {
        if (value.data[i] == '\n' || value.data[i] == '\r')
            return "it has more than one line";
        if (value.data[i] < ' ' || value.data[i] > '~')
            return "it has a character outside printable ASCII, which a header cannot carry";
    }

    char *copy = strndup(value.data, value.length);
    if (!copy)
        return "out of memory";
    wipe_free(*text);
    *text = copy;
    return NULL;
}

const char *secret_set_value(struct secret *secret, struct slice value)
{
    return set_text(&secret->value, slice_trim(slice_without_bom(value)));
}

const char *secret_set_placeholder(struct secret *secret, struct slice placeholder)
{
    if (placeholder.length < SECRET_PLACEHOLDER_MIN || placeholder.length > PLACEHOLDER_MAX ||
        slice_span_until(placeholder, " :") < placeholder.length)
        return "write 8 to 255 characters, without a space or a colon";
    return set_text(&secret->placeholder, placeholder);
}

void secret_free(struct secret *secret)
{
    ruleset_free(&secret->hosts);
    wipe_free(secret->value);
    free(secret->placeholder);
    free(secret->variable);
    free(secret->file);
    json_decref(secret->command);
    *secret = (struct secret){0};
}

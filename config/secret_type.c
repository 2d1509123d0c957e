#include "config/secret_type.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/arena.h"
#include "base/json.h"
#include "config/scalar_types.h"
#include "policy/secret.h"

#define HOSTS_MAX 256

static const char *const other_credentials_words[] = {"deny", "allow", NULL};
static const char *const usual_headers[] = {"api-key", "authorization", "x-api-key", "x-goog-api-key"};

enum {
    NAME,
    VALUE,
    FILE_PATH,
    COMMAND,
    HOSTS,
    PLACEHOLDER,
    HEADERS,
    OTHER_CREDENTIALS,
    OPTIONAL,
    NAME_COUNT
};
static const char *const names[NAME_COUNT + 1] = {
    "name", "value", "file", "command", "hosts", "placeholder", "headers", "other_credentials", "optional"};

static bool is_variable_name(struct slice text)
{
    return text.length > 0 && text.length <= SECRET_NAME_MAX &&
           slice_span(text, ASCII_ALPHANUMERICS "_") == text.length && slice_span(text, "0123456789") == 0;
}

/* What is wrong is never quoted: it may be the value. */
static void set_name(struct config *config, struct secret *secret, struct slice name, struct place place)
{
    if (is_variable_name(name))
        snprintf(secret->name, sizeof secret->name, "%.*s", SLICE_ARGS(name));
    else
        problems_add(config->problems, place,
                     "a secret's name is that of a variable, like GITHUB_TOKEN: up to 64 letters, digits and "
                     "underscores, without a $ or a value");
}

static void take_variable(struct config *config, struct secret *secret, const char *variable,
                          struct place place)
{
    const char *value = config->lookup(variable);
    const char *fault = value ? secret_set_value(secret, slice_of(value)) : "it is not set";

    if (!fault && !(secret->variable = strdup(variable)))
        fault = "out of memory";
    if (fault)
        problems_add(config->problems, place, "the environment variable %s cannot be a secret: %s", variable,
                     fault);
}

static void add_host(struct config *config, struct secret *secret, struct slice text, struct place place)
{
    struct rule rule;

    if (rule_parse(text, &rule, config->problems, place) &&
        (secret->hosts.count == HOSTS_MAX || !ruleset_add(&secret->hosts, &rule, place.line)))
        problems_add(config->problems, place, "a secret has room for %d hosts at most", HOSTS_MAX);
}

/* With a secret in one of these, a request would mean something else. */
static bool steers_the_request(struct slice header)
{
    static const char *const steering[] = {"connection", "content-length",      "expect",           "host",
                                           "keep-alive", "proxy-authorization", "proxy-connection", "te",
                                           "trailer",    "transfer-encoding",   "upgrade"};

    for (size_t i = 0; i < COUNT_OF(steering); i++) {
        if (slice_equals_nocase(header, steering[i]))
            return true;
    }
    return false;
}

static int compare_headers(const void *one, const void *other)
{
    return strcmp(one, other);
}

static void add_header(struct config *config, struct secret *secret, struct slice text, struct place place)
{
    char header[sizeof secret->headers[0]] = "";

    if (text.length > SECRET_HEADER_MAX || slice_span(text, ASCII_ALPHANUMERICS "-_.") < text.length ||
        steers_the_request(text)) {
        problems_add(config->problems, place,
                     "this header cannot carry a secret: write the name alone, like X-Api-Key");
        return;
    }
    for (size_t i = 0; i < text.length; i++)
        header[i] = ascii_lower(text.data[i]);
    if (bsearch(header, secret->headers, secret->header_count, sizeof header, compare_headers))
        return;
    if (secret->header_count == SECRET_HEADERS_MAX) {
        problems_add(config->problems, place, "a secret has room for %d headers at most", SECRET_HEADERS_MAX);
        return;
    }
    memcpy(secret->headers[secret->header_count++], header, sizeof header);
    qsort(secret->headers, secret->header_count, sizeof header, compare_headers);
}

static void add_word(struct config *config, struct secret *secret, struct slice text, struct place place)
{
    struct arena_mark mark = arena_mark();

    if (!secret->command && slice_has(text, '/'))
        text = slice_of(config_path(config, text));
    secret->command = json_append_or_fail(secret->command ? secret->command : json_array(),
                                          json_stringn(text.data, text.length));
    arena_release(mark);
    if (!secret->command)
        problems_add(config->problems, place, "this word of the command is not UTF-8");
}

static void read_list(struct config *config, const struct config_field *field, struct secret *secret,
                      void (*add)(struct config *, struct secret *, struct slice, struct place))
{
    bool is_empty_list = field->value && field->value->kind == NODE_SEQUENCE && !field->value->first;

    if (is_empty_list || (field->value && config_is_blank(field)))
        problems_add(config->problems, field->value->place, "a secret's %s cannot be empty", field->name);
    for (const struct node *item = config_list(config, field); item; item = item->next) {
        struct config_field entry = {"an entry", .value = item};
        struct slice text;

        if (config_text(config, &entry, &text))
            add(config, secret, text, item->place);
        else if (config_is_blank(&entry))
            problems_add(config->problems, item->place, "a secret's %s has an empty entry: remove it",
                         field->name);
    }
}

static void read_source(struct config *config, const struct node *item, const struct config_field *found,
                        struct secret *secret)
{
    const struct node *value = found[VALUE].value;
    struct slice path;

    if (!!value + !!found[FILE_PATH].value + !!found[COMMAND].value != 1 ||
        config_is_blank(&found[FILE_PATH]))
        problems_add(config->problems, item->place,
                     "a secret needs exactly one of these: \"value: $NAME\", \"file: PATH\" or \"command: "
                     "[PROGRAM, ...]\"");
    else if (value && slice_starts_with(value->text, "$") && is_variable_name(slice_after(value->text, 1)))
        take_variable(config, secret, value->text.data + 1, value->place);
    else if (value)
        problems_add(config->problems, value->place,
                     "a secret's value does not belong in the file: put it in a variable, and write $NAME, "
                     "without braces");
    if (config_text(config, &found[FILE_PATH], &path)) {
        struct arena_mark mark = arena_mark();

        secret->file = strdup(config_path(config, path));
        arena_release(mark);
    }
    read_list(config, &found[COMMAND], secret, add_word);
}

static void add_secret(struct config *config, struct secrets *secrets, struct secret *secret,
                       struct place place)
{
    bool has_own_headers = secret->header_count > 0;

    for (size_t i = 0; !has_own_headers && i < COUNT_OF(usual_headers); i++)
        add_header(config, secret, slice_of(usual_headers[i]), place);
    if (secret->name[0])
        secrets_add(secrets, secret, config->problems, place);
    else
        secret_free(secret);
}

/* An optional secret is left out while its variable is not set. */
static bool is_left_out(struct config *config, const struct config_field *found)
{
    const struct node *value = found[VALUE].value;
    bool is_optional = false;

    config_boolean(config, &found[OPTIONAL], &is_optional);
    if (is_optional && !value)
        problems_add(config->problems, found[OPTIONAL].key->place,
                     "only a secret with \"value: $NAME\" can be optional");
    if (!is_optional || !value || !slice_starts_with(value->text, "$") ||
        !is_variable_name(slice_after(value->text, 1)))
        return false;

    const char *text = config->lookup(value->text.data + 1);
    return !text || !text[0];
}

static void read_secret(struct config *config, const struct node *item, struct secrets *secrets)
{
    struct config_field found[NAME_COUNT];
    struct secret secret = {0};
    struct slice text;

    config_block(config, &(struct config_field){"a secret", .value = item}, names, found,
                 config_refuse_unknown_key);
    if (item->kind == NODE_SCALAR || item->kind == NODE_SEQUENCE)
        return; /* which has been reported */
    if (is_left_out(config, found))
        return;
    if (!config_is_given(&found[NAME]) || !found[HOSTS].value)
        problems_add(config->problems, item->place, "a secret needs a name and hosts");
    if (config_is_given(&found[NAME]))
        set_name(config, &secret, slice_trim(found[NAME].value->text), found[NAME].value->place);
    if (!config->is_literal) /* the channel carries the sources apart */
        read_source(config, item, found, &secret);
    read_list(config, &found[HOSTS], &secret, add_host);
    read_list(config, &found[HEADERS], &secret, add_header);
    secret.allows_other_credentials =
        config_word(config, &found[OTHER_CREDENTIALS], other_credentials_words, 0);
    secret.has_fixed_placeholder = config_text(config, &found[PLACEHOLDER], &text);

    const char *fault = secret.has_fixed_placeholder ? secret_set_placeholder(&secret, text) : NULL;
    if (fault)
        problems_add(config->problems, found[PLACEHOLDER].value->place, "this cannot be a placeholder: %s",
                     fault);
    add_secret(config, secrets, &secret, item->place);
}

static void read_secrets(struct config *config, const struct key *key, const struct config_field *field,
                         void *value)
{
    (void)key;
    for (const struct node *item = config_list(config, field); item; item = item->next)
        read_secret(config, item, value);
}

/* NAME@HOST[,HOST]... */
static void read_secret_flag(struct config *config, const struct key *key, const char *text, void *value)
{
    const struct place nowhere = {0};
    struct slice hosts = slice_of(text);
    struct slice name = slice_cut(&hosts, '@');
    struct secret secret = {0};

    (void)key;
    if (hosts.length == 0)
        problems_add(
            config->problems, nowhere,
            "--secret needs a variable's name and its hosts, like GITHUB_TOKEN@github.com,api.github.com");
    else
        set_name(config, &secret, name, nowhere);
    if (secret.name[0])
        take_variable(config, &secret, secret.name, nowhere);
    while (secret.name[0] && hosts.length > 0)
        add_host(config, &secret, slice_cut(&hosts, ','), nowhere);
    add_secret(config, value, &secret, nowhere);
}

static void describe_part(const struct key *key, struct key_sink *sink, const struct secret *secret,
                          const char *form, const char *part)
{
    char text[SECRET_NAME_MAX + 2 * HOSTNAME_MAX];

    snprintf(text, sizeof text, "%s%s%s", secret->name, form, part);
    sink->take(sink, key, "", text);
}

/* Not where the value comes from: a command's words can hold another secret. */
static void describe_secrets(const struct key *key, const void *value, struct key_sink *sink)
{
    const struct secrets *secrets = value;

    for (size_t index = 0; index < secrets->count; index++) {
        const struct secret *secret = &secrets->items[index];
        const char **hosts = ruleset_sorted(&secret->hosts);

        for (size_t i = 0; hosts && hosts[i]; i++)
            describe_part(key, sink, secret, "@", hosts[i]);
        sink->has_failed |= !hosts;
        free(hosts);
        for (size_t i = 0; i < secret->header_count; i++)
            describe_part(key, sink, secret, ".header=", secret->headers[i]);
        if (secret->has_fixed_placeholder)
            describe_part(key, sink, secret, ".placeholder=", secret->placeholder);
        if (secret->allows_other_credentials)
            describe_part(key, sink, secret, ".other_credentials=", "allow");
    }
}

/* Without the value and its source, which the channel carries apart. */
static json_t *secret_to_json(const struct secret *secret)
{
    json_t *headers = json_array();

    for (size_t i = 0; i < secret->header_count; i++)
        headers = json_append_or_fail(headers, json_string(secret->headers[i]));
    return json_pack("{ss so so ss ss*}", "name", secret->name, "hosts",
                     ruleset_to_json(&secret->hosts, SIZE_MAX), "headers", headers, "other_credentials",
                     other_credentials_words[secret->allows_other_credentials], "placeholder",
                     secret->has_fixed_placeholder ? secret->placeholder : NULL);
}

static json_t *secrets_to_json(const struct key *key, const void *value)
{
    const struct secrets *secrets = value;
    json_t *list = json_array();

    (void)key;
    for (size_t i = 0; i < secrets->count; i++)
        list = json_append_or_fail(list, secret_to_json(&secrets->items[i]));
    return list;
}

static void release_secrets(void *value)
{
    secrets_free(value);
}

#define SCHEMA_LIST(words) \
    "{'description': '" words "', 'type': 'array', 'minItems': 1, 'items': {'type': 'string'}}"

/* clang-format off */
const struct key_type type_secrets = {
    .is_list = true,
    .read = read_secrets,
    .read_flag = read_secret_flag,
    .describe = describe_secrets,
    .to_json = secrets_to_json,
    .release = release_secrets,
    .schema = "{'type': ['array', 'null'], 'items': {"
              " 'type': 'object', 'additionalProperties': false, 'required': ['name', 'hosts'],"
              " 'oneOf': [{'required': ['value']}, {'required': ['file']}, {'required': ['command']}],"
              " 'properties': {"
              "  'name': {'description': 'the variable that holds its placeholder in the sandbox',"
              "           'type': 'string', 'pattern': '^[A-Za-z_][A-Za-z0-9_]*$'},"
              "  'value': " SCHEMA_VARIABLE ","
              "  'file': {'description': 'it is read again when it changes', 'type': 'string'},"
              "  'command': " SCHEMA_LIST("a program that prints it, and its arguments") ","
              "  'hosts': " SCHEMA_LIST("the only hosts that get it") ","
              "  'placeholder': " SCHEMA_TEXT ", 'optional': " SCHEMA_BOOLEAN ","
              "  'headers': " SCHEMA_LIST("the only headers that carry it") ","
              "  'other_credentials': {'description': 'for a request with another credential in those headers',"
              "                        'anyOf': [{'enum': ['deny', 'allow', null]}, " SCHEMA_VARIABLE "]}}}}",
};
/* clang-format on */

#include "config/scalar_types.h"

#include "base/arena.h"
#include "policy/policy.h"

#include <inttypes.h>
#include <stdio.h>

uint64_t scalar_get(const struct key *key, const void *value)
{
    if (key->type->width == sizeof(bool))
        return *(const bool *)value;
    return key->type->width == sizeof(uint32_t) ? *(const uint32_t *)value : *(const uint64_t *)value;
}

void scalar_set(const struct key *key, void *value, uint64_t number)
{
    if (key->type->width == sizeof(bool))
        *(bool *)value = number;
    else if (key->type->width == sizeof(uint32_t))
        *(uint32_t *)value = (uint32_t)number;
    else
        *(uint64_t *)value = number;
}

static void describe_number(const struct key *key, const void *value, struct key_sink *sink)
{
    char text[24];

    snprintf(text, sizeof text, "%" PRIu64, scalar_get(key, value));
    sink->take(sink, key, "", text);
}

static json_t *number_to_json(const struct key *key, const void *value)
{
    return json_integer((json_int_t)scalar_get(key, value));
}

const struct key_type type_block = {.schema = "{'type': ['object', 'null'], 'additionalProperties': false}"};

static void read_version(struct config *config, const struct key *key, const struct config_field *field,
                         void *value)
{
    struct slice text;
    uint64_t version;

    (void)value;
    if (!config_text(config, field, &text) || (slice_to_number(text, key->maximum, &version) && version > 0))
        return;
    problems_add(config->problems, field->value->place,
                 "this Postern reads format version %" PRIu64
                 ", not \"%.*s\": upgrade it, or write version: %" PRIu64,
                 key->maximum, EXCERPT(text), key->maximum);
}

const struct key_type type_version = {.read = read_version, .schema = "{'type': 'integer'}"};

static void read_boolean(struct config *config, const struct key *key, const struct config_field *field,
                         void *value)
{
    (void)key;
    config_boolean(config, field, value);
}

static void describe_boolean(const struct key *key, const void *value, struct key_sink *sink)
{
    sink->take(sink, key, "", scalar_get(key, value) ? "true" : "false");
}

static json_t *boolean_to_json(const struct key *key, const void *value)
{
    return json_boolean(scalar_get(key, value));
}

const struct key_type type_boolean = {
    .width = sizeof(bool),
    .read = read_boolean,
    .describe = describe_boolean,
    .to_json = boolean_to_json,
    .schema = SCHEMA_BOOLEAN,
};

const struct key_type type_boolean_alias = {.read = read_boolean, .schema = SCHEMA_BOOLEAN};

static void read_word(struct config *config, const struct key *key, const struct config_field *field,
                      void *value)
{
    scalar_set(key, value, config_word(config, field, key->words, (unsigned)scalar_get(key, value)));
}

static void describe_word(const struct key *key, const void *value, struct key_sink *sink)
{
    sink->take(sink, key, "", key->words[scalar_get(key, value)]);
}

static json_t *word_to_json(const struct key *key, const void *value)
{
    return json_string(key->words[scalar_get(key, value)]);
}

const struct key_type type_word = {
    .width = sizeof(enum policy_mode),
    .read = read_word,
    .describe = describe_word,
    .to_json = word_to_json,
    .schema = "{'anyOf': [{'type': 'null'}, " SCHEMA_VARIABLE "]}",
};

static void read_number(struct config *config, const struct key *key, const struct config_field *field,
                        void *value)
{
    config_number(config, field, (uint32_t)key->minimum, (uint32_t)key->maximum, value);
}

const struct key_type type_number = {
    .width = sizeof(uint32_t),
    .read = read_number,
    .describe = describe_number,
    .to_json = number_to_json,
    .schema = "{'type': ['integer', 'string', 'null'], 'pattern': '^([$].+|[0-9]+)$'}",
};

static void read_seconds(struct config *config, const struct key *key, const struct config_field *field,
                         void *value)
{
    (void)key;
    config_seconds(config, field, value);
}

const struct key_type type_seconds = {
    .width = sizeof(uint32_t),
    .read = read_seconds,
    .describe = describe_number,
    .to_json = number_to_json,
    .schema = "{'type': ['integer', 'string'], 'minimum': 0, 'pattern': '^([$].+|[0-9]+ *[smhd]?)$'}",
};

void scalar_read_size(struct config *config, const struct config_field *field, uint64_t minimum,
                      uint64_t *size)
{
    uint64_t given = 0;

    config_size(config, field, &given);
    if (given == 0)
        return;
    if (given < minimum)
        problems_add(config->problems, field->value->place,
                     "%s is too small: write it with a unit, like 512MiB", field->name);
    *size = given;
}

static void read_size(struct config *config, const struct key *key, const struct config_field *field,
                      void *value)
{
    scalar_read_size(config, field, key->minimum, value);
}

static json_t *size_to_json(const struct key *key, const void *value)
{
    return scalar_get(key, value) > 0 ? number_to_json(key, value) : json_null();
}

const struct key_type type_size = {
    .width = sizeof(uint64_t),
    .read = read_size,
    .describe = describe_number,
    .to_json = size_to_json,
    .schema = SCHEMA_SIZE,
};

static void read_cpus(struct config *config, const struct key *key, const struct config_field *field,
                      void *value)
{
    struct slice text;
    char *end;

    if (!config_text(config, field, &text))
        return;
    double cpus = strtod(text.data, &end);

    if (end == text.data + text.length && cpus >= 0.01 && cpus <= 1024)
        scalar_set(key, value, (uint64_t)(1000 * cpus + 0.5));
    else
        problems_add(config->problems, field->value->place,
                     "%s cannot be \"%.*s\": write a number from 0.01 to 1024, like 2 or 0.5", field->name,
                     EXCERPT(text));
}

static void describe_cpus(const struct key *key, const void *value, struct key_sink *sink)
{
    sink->take(sink, key, "", arena_format("%.7g", (double)scalar_get(key, value) / 1000));
}

const struct key_type type_cpus = {
    .width = sizeof(uint32_t),
    .read = read_cpus,
    .describe = describe_cpus,
    .schema =
        "{'type': ['number', 'string'], 'minimum': 0.01, 'maximum': 1024, 'pattern': '^([$].+|[0-9.]+)$'}",
};

static void read_image(struct config *config, const struct key *key, const struct config_field *field,
                       void *value)
{
    struct slice text;

    (void)key;
    if (!config_text(config, field, &text))
        return;
    if (policy_is_image_name(text))
        snprintf(value, POLICY_IMAGE_SIZE, "%.*s", SLICE_ARGS(text));
    else
        problems_add(config->problems, field->value->place,
                     "\"%.*s\" is not an image's name: write it like name:tag or name@sha256:...",
                     EXCERPT(text));
}

static void describe_image(const struct key *key, const void *value, struct key_sink *sink)
{
    const char *image = value;

    if (image[0] || key->is_in_every_digest)
        sink->take(sink, key, "", image);
}

static json_t *image_to_json(const struct key *key, const void *value)
{
    (void)key;
    return json_string(value);
}

const struct key_type type_image = {
    .read = read_image,
    .describe = describe_image,
    .to_json = image_to_json,
    .schema = SCHEMA_TEXT,
};

static void read_text_flag(struct config *config, const struct key *key, const char *text, void *value)
{
    (void)config;
    (void)key;
    *(const char **)value = text;
}

static void describe_text(const struct key *key, const void *value, struct key_sink *sink)
{
    const char *text = *(const char *const *)value;

    if (text)
        sink->take(sink, key, "", text);
}

static void read_text(struct config *config, const struct key *key, const struct config_field *field,
                      void *value)
{
    struct slice text;

    (void)key;
    if (config_text(config, field, &text))
        *(const char **)value = arena_copy(text);
}

const struct key_type type_text = {
    .read = read_text,
    .read_flag = read_text_flag,
    .describe = describe_text,
    .schema = SCHEMA_TEXT,
};

static void read_path_flag(struct config *config, const struct key *key, const char *text, void *value)
{
    (void)key;
    *(const char **)value = config_path(config, slice_of(text));
}

static void read_path(struct config *config, const struct key *key, const struct config_field *field,
                      void *value)
{
    struct slice text;

    (void)key;
    if (config_text(config, field, &text))
        *(const char **)value = config_path(config, text);
}

const struct key_type type_path = {
    .read = read_path,
    .read_flag = read_path_flag,
    .describe = describe_text,
    .schema = SCHEMA_TEXT,
};

static void read_user(struct config *config, const struct key *key, const struct config_field *field,
                      void *value)
{
    struct slice text;
    uint64_t uid;
    uint64_t gid;

    (void)key;
    if (!config_text(config, field, &text))
        return;

    struct slice group = text;
    struct slice user = slice_cut(&group, ':');
    if (slice_equals(text, "root"))
        *(const char **)value = "root";
    else if (slice_to_number(user, INT32_MAX, &uid) &&
             slice_to_number(group.length > 0 ? group : user, INT32_MAX, &gid))
        *(const char **)value = arena_format("%" PRIu64 ":%" PRIu64, uid, gid);
    else
        problems_add(config->problems, field->value->place,
                     "%s cannot be \"%.*s\": write root, or numbers like 1000:1000", field->name,
                     EXCERPT(text));
}

const struct key_type type_user = {
    .read = read_user,
    .describe = describe_text,
    .schema = "{'type': ['string', 'integer', 'null']}",
};

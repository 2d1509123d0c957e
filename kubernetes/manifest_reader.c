#include "kubernetes/manifest_reader.h"

#include "base/arena.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <yaml.h>

#define DEPTH_MAX 200
#define VALUES_MAX 2000000 /* with each alias written out */

struct reading {
    yaml_parser_t parser;
    yaml_event_t event;
    json_t *anchors; /* each has its value, and how many values that holds */
    size_t values;
    const char *name;
    struct error *error;
};

static bool is_among(const char *text, const char *words)
{
    size_t length = strlen(text);
    const char *found =
        length > 0 && length < 6 && !strchr(text, ' ') ? strstr(words, arena_format(" %s ", text)) : NULL;

    return found != NULL;
}

/* YAML 1.1, in which 0644 is octal and `on` is true. */
json_t *manifest_reader_plain_value(const char *text)
{
    char digits[64] = "";
    char *end;

    if (!text[0] || is_among(text, " ~ null Null NULL "))
        return json_null();
    if (is_among(text, " y Y yes Yes YES on On ON true True TRUE ") ||
        is_among(text, " n N no No NO off Off OFF false False FALSE "))
        return json_boolean(strchr("yYtT", text[0]) || (strchr("oO", text[0]) && !text[2]));
    if (strlen(text) >= sizeof digits || !strchr("+-.0123456789", text[0]))
        return json_string(text);
    for (size_t from = 0, to = 0; text[from]; from++) {
        if (text[from] != '_' && !(text[from] == 'o' && to == 1 && digits[0] == '0'))
            digits[to++] = text[from];
    }
    errno = 0;
    json_int_t integer = strtoll(digits, &end, 0);

    if (!*end && end != digits && !errno)
        return json_integer(integer);
    double real = strtod(digits, &end);

    return !*end && end != digits && !strpbrk(digits, "xX") && isfinite(real) ? json_real(real)
                                                                              : json_string(text);
}

static json_t *fail_at(struct reading *reading, yaml_mark_t mark, const char *words)
{
    if (!error_is_set(reading->error))
        error_add_from(reading->error,
                       arena_format("%s:%zu:%zu", reading->name, mark.line + 1, mark.column + 1), "%s",
                       words);
    return NULL;
}

static json_t *fail(struct reading *reading, const char *words)
{
    return fail_at(reading, reading->event.start_mark, words);
}

static bool advance(struct reading *reading)
{
    yaml_event_delete(&reading->event);
    return yaml_parser_parse(&reading->parser, &reading->event) ||
           fail_at(reading, reading->parser.problem_mark,
                   arena_format("this is not YAML or JSON in UTF-8: %s",
                                reading->parser.problem ? reading->parser.problem : "out of memory"));
}

static json_t *read_scalar(struct reading *reading)
{
    const char *text = (const char *)reading->event.data.scalar.value;
    const char *tag = (const char *)reading->event.data.scalar.tag;
    bool is_text =
        tag ? strcmp(tag, YAML_STR_TAG) == 0 : reading->event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE;

    if (tag && (!slice_starts_with(slice_of(tag), "tag:yaml.org,2002:") || strstr(tag, "binary")))
        return fail(reading,
                    arena_format("Postern does not know what the tag %.60s means: write the value out", tag));
    if (strlen(text) != reading->event.data.scalar.length)
        return fail(reading, "a value cannot hold a NUL");
    return is_text ? json_string(text) : manifest_reader_plain_value(text);
}

static json_t *read_value(struct reading *reading, unsigned depth);

static json_t *read_sequence(struct reading *reading, unsigned depth)
{
    json_t *list = json_array();

    while (advance(reading) && reading->event.type != YAML_SEQUENCE_END_EVENT) {
        if (json_array_append_new(list, read_value(reading, depth + 1)) != 0)
            break;
    }
    return list;
}

/* A mapping's own keys win over merged ones, and earlier merges over later ones. */
static void merge(struct reading *reading, json_t *merged, json_t *value)
{
    for (size_t i = 0; i < (json_is_array(value) ? json_array_size(value) : 1); i++) {
        if (json_object_update_missing(merged, json_is_array(value) ? json_array_get(value, i) : value) != 0)
            fail(reading, "<< takes a mapping, or a list of them");
    }
    json_decref(value);
}

static json_t *read_mapping(struct reading *reading, unsigned depth)
{
    json_t *object = json_object();
    json_t *merged = json_object();

    while (!error_is_set(reading->error) && advance(reading) &&
           reading->event.type != YAML_MAPPING_END_EVENT) {
        const char *key = reading->event.type == YAML_SCALAR_EVENT
                              ? arena_string((const char *)reading->event.data.scalar.value)
                              : NULL;
        bool is_merge = key && strcmp(key, "<<") == 0 && reading->event.data.scalar.plain_implicit;

        if (!key)
            fail(reading, "a key must be a word or a text");
        else if (json_object_get(object, key))
            fail(reading, arena_format("the key %.60s is given twice: keep one", key));
        else if (advance(reading) && is_merge)
            merge(reading, merged, read_value(reading, depth + 1));
        else if (!error_is_set(reading->error))
            json_object_set_new(object, key, read_value(reading, depth + 1));
    }
    json_object_update_missing(object, merged);
    json_decref(merged);
    return object;
}

/* A copy, since injection changes each container by itself. */
static json_t *read_alias(struct reading *reading, unsigned depth)
{
    const json_t *anchor = json_object_get(reading->anchors, (const char *)reading->event.data.alias.anchor);

    if (!anchor)
        return fail(reading, "this alias has no anchor before it");
    reading->values += (size_t)json_integer_value(json_array_get(anchor, 1)) * (1 + depth / 8);
    return reading->values > VALUES_MAX ? fail(reading, "the aliases make too much of it")
                                        : json_deep_copy(json_array_get(anchor, 0));
}

static json_t *read_value(struct reading *reading, unsigned depth)
{
    yaml_event_type_t type = reading->event.type;
    const yaml_char_t *named = type == YAML_SCALAR_EVENT           ? reading->event.data.scalar.anchor
                               : type == YAML_SEQUENCE_START_EVENT ? reading->event.data.sequence_start.anchor
                               : type == YAML_MAPPING_START_EVENT  ? reading->event.data.mapping_start.anchor
                                                                   : NULL;
    const char *anchor = named ? arena_string((const char *)named) : NULL;
    size_t before = reading->values++;

    if (depth > DEPTH_MAX)
        return fail(reading, "it is nested too deeply");
    if (type == YAML_SCALAR_EVENT)
        reading->values += reading->event.data.scalar.length / 64;
    json_t *value = type == YAML_ALIAS_EVENT            ? read_alias(reading, depth)
                    : type == YAML_SCALAR_EVENT         ? read_scalar(reading)
                    : type == YAML_SEQUENCE_START_EVENT ? read_sequence(reading, depth)
                                                        : read_mapping(reading, depth);

    if (error_is_set(reading->error)) {
        json_decref(value);
        return NULL;
    }
    if (anchor)
        json_object_set_new(reading->anchors, anchor,
                            json_pack("[OI]", value, (json_int_t)(reading->values - before)));
    return value;
}

json_t *manifest_reader_parse(const char *name, struct slice bytes, struct error *error)
{
    struct reading reading = {.anchors = json_object(), .name = name, .error = error};
    json_t *documents = json_array();

    INVARIANT(yaml_parser_initialize(&reading.parser));
    yaml_parser_set_input_string(&reading.parser, (const unsigned char *)bytes.data, bytes.length);
    while (!error_is_set(error) && advance(&reading) && reading.event.type != YAML_STREAM_END_EVENT) {
        if (reading.event.type != YAML_DOCUMENT_START_EVENT || !advance(&reading))
            continue;
        yaml_mark_t start = reading.event.start_mark;
        json_t *document = read_value(&reading, 0);

        if (json_is_object(document))
            json_array_append(documents, document);
        else if (document && !json_is_null(document))
            fail_at(&reading, start, "a manifest is a mapping, with apiVersion and kind");
        json_decref(document);
    }
    yaml_event_delete(&reading.event);
    yaml_parser_delete(&reading.parser);
    json_decref(reading.anchors);
    if (!error_is_set(error))
        return documents;
    json_decref(documents);
    return NULL;
}

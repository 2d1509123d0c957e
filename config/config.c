#include "config/config.h"

#include "base/arena.h"
#include "base/spelling.h"

#include <stdio.h>
#include <string.h>

struct block_reader {
    struct config *config;
    const char *const *names;
    struct config_field *found;
    config_unknown_key_handler *on_unknown_key;
};

const char *config_no_variables(const char *name)
{
    (void)name;
    return NULL;
}

const char *config_own_variable(const char *name)
{
    return getenv(name);
}

/* False for an absent or empty value, and for one that we cannot interpret. */
static bool has_value(struct config *config, const struct config_field *field)
{
    if (!field->value)
        return false;
    if (field->value->has_foreign_tag) {
        problems_add(config->problems, field->value->place,
                     "%s has a YAML tag (\"!\"), which Postern does not read: write the plain value",
                     field->name);
        return false;
    }
    return field->value->kind != NODE_NULL;
}

static void list_choices(const char *const *words, char *choices, size_t size)
{
    choices[0] = '\0';
    for (size_t i = 0; words[i]; i++) {
        size_t used = strlen(choices);
        const char *separator = words[i + 1] ? ", " : " or ";
        snprintf(choices + used, size - used, "%s%s", i == 0 ? "" : separator, words[i]);
    }
}

void config_refuse_unknown_key(struct config *config, const struct config_field *unknown_key,
                               const char *const *names)
{
    struct slice key = unknown_key->key->text;
    const char *nearest = spelling_nearest(key, names);
    char choices[320];

    list_choices(names, choices, sizeof choices);
    if (spelling_is_near(key, nearest))
        problems_add(config->problems, unknown_key->key->place, "unknown key \"%.*s\": did you mean \"%s\"?",
                     EXCERPT(key), nearest);
    else
        problems_add(config->problems, unknown_key->key->place, "unknown key \"%.*s\": write %s",
                     EXCERPT(key), choices);
}

static void take_field(struct block_reader *reader, struct config_field field)
{
    size_t index = 0;

    while (reader->names[index] && !slice_equals(field.key->text, reader->names[index]))
        index++;
    if (!reader->names[index]) {
        reader->on_unknown_key(reader->config, &field, reader->names);
        return;
    }
    struct config_field *found = &reader->found[index];
    if (!found->key) {
        field.name = found->name;
        *found = field;
    } else if (found->owner->first == field.owner->first && found->key != field.key) {
        problems_add(reader->config->problems, field.key->place,
                     "\"%s\" is repeated (first on line %u): keep one, and join their values", found->name,
                     found->key->place.line);
    }
}

static bool is_merge_key(const struct node *key)
{
    return slice_equals(key->text, "<<");
}

static bool may_visit(struct config *config, const struct node *node, unsigned depth)
{
    if (config->visited > DOCUMENT_NODES_MAX)
        return false;
    if (++config->visited <= DOCUMENT_NODES_MAX && depth <= DOCUMENT_DEPTH_MAX)
        return true;
    config->visited = DOCUMENT_NODES_MAX + 1;
    problems_add(config->problems, node->place, "too many merges (\"<<\"): write the keys out");
    return false;
}

/* A mapping's own keys win over merged ones, and earlier merges over later ones. */
static void read_mapping(struct block_reader *reader, const struct node *mapping, unsigned depth)
{
    if (mapping->kind != NODE_MAPPING) {
        problems_add(reader->config->problems, mapping->place,
                     "only a block of keys can be merged: write \"<<: *anchor\"");
        return;
    }
    for (const struct node *key = mapping->first; key && key->next; key = key->next->next) {
        if (!may_visit(reader->config, key, depth))
            return;
        if (!is_merge_key(key))
            take_field(reader, (struct config_field){.key = key, .value = key->next, .owner = mapping});
    }
    for (const struct node *key = mapping->first; key && key->next; key = key->next->next) {
        if (!is_merge_key(key))
            continue;
        bool is_list = key->next->kind == NODE_SEQUENCE;
        const struct node *merged = is_list ? key->next->first : key->next;
        for (; merged && may_visit(reader->config, merged, depth); merged = is_list ? merged->next : NULL)
            read_mapping(reader, merged, depth + 1);
    }
}

void config_block(struct config *config, const struct config_field *block, const char *const *names,
                  struct config_field *found, config_unknown_key_handler *on_unknown_key)
{
    struct block_reader reader = {config, names, found, on_unknown_key};

    for (size_t i = 0; names[i]; i++)
        found[i] = (struct config_field){.name = names[i]};
    if (!has_value(config, block))
        return;
    if (block->value->kind == NODE_MAPPING)
        read_mapping(&reader, block->value, 0);
    else
        problems_add(config->problems, block->value->place,
                     "%s must be a block of keys: write lines like \"%s: ...\", with a space after the colon",
                     block->name, names[0]);
}

bool config_is_given(const struct config_field *field)
{
    return field->value && field->value->kind != NODE_NULL && slice_trim(field->value->text).length > 0;
}

bool config_is_blank(const struct config_field *field)
{
    return field->value && (field->value->kind == NODE_NULL || field->value->kind == NODE_SCALAR) &&
           !config_is_given(field);
}

bool config_refuse_blank(struct config *config, const struct config_field *field)
{
    if (!config_is_blank(field))
        return false;
    /* A program writes null on purpose, where a template with an unset variable leaves nothing. */
    bool is_spelled_out = field->value->kind == NODE_NULL && field->value->text.length > 0;
    struct problems *problems = is_spelled_out ? config->warnings : config->problems;

    if (problems)
        problems_add(problems, (field->key ? field->key : field->value)->place,
                     "%s has no value: write one, or remove the %s", field->name,
                     field->key ? "key" : "entry");
    return !is_spelled_out;
}

bool config_text(struct config *config, const struct config_field *field, struct slice *text)
{
    if (!has_value(config, field))
        return false;
    const struct node *value = field->value;
    if (value->kind != NODE_SCALAR) {
        problems_add(config->problems, value->place, "%s must be one value, not a %s: %s", field->name,
                     value->kind == NODE_MAPPING ? "block" : "list",
                     value->kind == NODE_MAPPING ? "remove the colon" : "remove the dash or the brackets");
        return false;
    }
    if (slice_has(value->text, '\0')) {
        problems_add(config->problems, value->place, "%s holds a NUL character: remove it", field->name);
        return false;
    }
    const char *content = value->text.data;
    if (config->is_literal) {
        *text = slice_trim(value->text);
        return text->length > 0;
    }
    if (slice_starts_with(value->text, "${")) {
        problems_add(config->problems, value->place, "a variable has no braces here: write it like $NAME");
        return false;
    }
    if (slice_starts_with(value->text, "$$")) {
        content++;
    } else if (content[0] == '$') {
        content = config->lookup(content + 1);
        if (!content || slice_trim(slice_of(content)).length == 0) {
            problems_add(config->problems, value->place,
                         "the environment variable %.*s is %s: set it, or write the value here, with $$ for "
                         "a leading $",
                         EXCERPT(slice_after(value->text, 1)), content ? "empty" : "not set");
            return false;
        }
    }
    *text = slice_trim(slice_of(content));
    return text->length > 0;
}

static void refuse_word(struct config *config, const struct config_field *field, struct slice text,
                        const char *const *words)
{
    char choices[128];

    list_choices(words, choices, sizeof choices);
    problems_add(config->problems, field->value->place, "%s cannot be \"%.*s\": write %s", field->name,
                 EXCERPT(text), choices);
}

unsigned config_word(struct config *config, const struct config_field *field, const char *const *words,
                     unsigned otherwise)
{
    struct slice text;

    if (!config_text(config, field, &text))
        return otherwise;
    for (unsigned i = 0; words[i]; i++) {
        if (slice_equals_nocase(text, words[i]))
            return i;
    }
    refuse_word(config, field, text, words);
    return otherwise;
}

void config_boolean(struct config *config, const struct config_field *field, bool *flag)
{
    /* YAML 1.1's spellings, which DeerFlow's parser takes too. */
    static const char *const pairs[] = {"true", "false", "yes", "no", "on", "off", NULL};

    *flag = config_word(config, field, pairs, *flag ? 0 : 1) % 2 == 0;
}

void config_number(struct config *config, const struct config_field *field, uint32_t minimum,
                   uint32_t maximum, uint32_t *number)
{
    struct slice text;
    uint64_t value;

    if (!config_text(config, field, &text))
        return;
    if (!slice_to_number(text, maximum, &value) || value < minimum)
        problems_add(config->problems, field->value->place,
                     "%s cannot be \"%.*s\": write a whole number from %u to %u, without a unit", field->name,
                     EXCERPT(text), minimum, maximum);
    else if (!config->is_literal && text.length > 1 && text.data[0] == '0')
        problems_add(config->problems, field->value->place,
                     "some YAML readers take %.*s for octal: write it without the leading zero",
                     EXCERPT(text));
    else
        *number = (uint32_t)value;
}

void config_size(struct config *config, const struct config_field *field, uint64_t *bytes)
{
    static const struct {
        const char *word;
        uint64_t bytes;
    } units[] = {{"", 1},
                 {"B", 1},
                 {"kB", 1000},
                 {"MB", 1000000},
                 {"GB", 1000000000},
                 {"KiB", KIB},
                 {"MiB", MIB},
                 {"GiB", 1024 * (uint64_t)MIB},
                 {"k", KIB},
                 {"m", MIB},
                 {"g", 1024 * (uint64_t)MIB}};
    struct slice text;

    if (!config_text(config, field, &text))
        return;
    struct slice digits = slice_first(text, slice_span(text, "0123456789"));
    for (size_t i = 0; i < COUNT_OF(units) && !slice_starts_with(digits, "0"); i++) {
        if (slice_equals_nocase(slice_trim(slice_after(text, digits.length)), units[i].word) &&
            slice_to_number(digits, INT64_MAX / units[i].bytes, bytes)) {
            *bytes *= units[i].bytes;
            return;
        }
    }
    problems_add(
        config->problems, field->value->place,
        "%s cannot be \"%.*s\": write a whole number above 0, of bytes or with kB, MB, GB, KiB, MiB or GiB",
        field->name, EXCERPT(text));
}

void config_seconds(struct config *config, const struct config_field *field, uint32_t *seconds)
{
    static const struct {
        const char *word;
        uint32_t seconds;
    } units[] = {{"", 1}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}};
    struct slice text;
    uint64_t count;

    if (!config_text(config, field, &text))
        return;
    struct slice digits = slice_first(text, slice_span(text, "0123456789"));
    for (size_t i = 0; i < COUNT_OF(units) && (digits.length == 1 || !slice_starts_with(digits, "0")); i++) {
        if (slice_equals(slice_trim(slice_after(text, digits.length)), units[i].word) &&
            slice_to_number(digits, INT32_MAX / units[i].seconds, &count)) {
            *seconds = (uint32_t)count * units[i].seconds;
            return;
        }
    }
    problems_add(config->problems, field->value->place,
                 "%s cannot be \"%.*s\": write a whole number of seconds, or one like 15m or 2h", field->name,
                 EXCERPT(text));
}

bool config_is_in_home(struct slice path)
{
    return slice_starts_with(path, "~/") || slice_equals(path, "~");
}

const char *config_path(const struct config *config, struct slice path)
{
    const char *home = config->lookup("HOME");

    if (config_is_in_home(path) && home)
        return arena_format("%s%.*s", home, SLICE_ARGS(slice_after(path, 1)));
    if (slice_starts_with(path, "/") || !config->folder)
        return arena_copy(path);
    return arena_format("%s/%.*s", config->folder, SLICE_ARGS(path));
}

const struct node *config_list(struct config *config, const struct config_field *field)
{
    if (!has_value(config, field))
        return NULL;
    if (field->value->kind == NODE_SEQUENCE)
        return field->value->first;
    problems_add(config->problems, field->value->place,
                 "%s must be a list: start each entry with \"- \" on a line of its own, or write [one, two]",
                 field->name);
    return NULL;
}

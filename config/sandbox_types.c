#include "config/sandbox_types.h"

#include <inttypes.h>

#include "base/notice.h"
#include "base/sha256.h"
#include "config/scalar_types.h"
#include "config/settings.h"

#define TMPFS_MIN (4 * KIB)
#define SCHEMA_ENTRIES \
    "{'type': ['object', 'null'], 'additionalProperties': {'type': ['string', 'number', 'boolean', " \
    "'null']}}"

static void refuse_too_many(struct config *config, const char *name, struct place place)
{
    problems_add(config->problems, place, "%s has more than %d entries", name, SETTINGS_LIST_MAX);
}

/* As written: "$(" and a space at either end are what people block. */
static void read_texts(struct config *config, const struct key *key, const struct config_field *field,
                       void *value)
{
    struct string_list *texts = value;

    for (const struct node *item = config_list(config, field); item; item = item->next) {
        if (texts->count == SETTINGS_LIST_MAX) {
            refuse_too_many(config, key->name, field->value->place);
            return;
        }
        if (item->kind != NODE_SCALAR || item->has_foreign_tag || slice_trim(item->text).length == 0 ||
            slice_has(item->text, '\0'))
            problems_add(config->problems, item->place,
                         "each entry of %s must be some text: put it in quotes", key->name);
        else
            STRING_LIST_ADD(texts, arena_copy(item->text));
    }
}

static void read_texts_flag(struct config *config, const struct key *key, const char *text, void *value)
{
    struct string_list *texts = value;

    if (texts->count < SETTINGS_LIST_MAX)
        STRING_LIST_ADD(texts, text);
    else
        refuse_too_many(config, key->flag, (struct place){0});
}

static void describe_texts(const struct key *key, const void *value, struct key_sink *sink)
{
    struct string_list texts = string_list_sorted(*(const struct string_list *)value);

    for (size_t i = 0; i < texts.count; i++)
        sink->take(sink, key, "", arena_format("\"%s\"", texts.items[i]));
}

const struct key_type type_texts = {
    .is_list = true,
    .read = read_texts,
    .read_flag = read_texts_flag,
    .describe = describe_texts,
    .schema = "{'type': ['array', 'null'], 'items': " SCHEMA_TEXT "}",
};

/* The words are one value, so a later file replaces them all. */
static void read_command(struct config *config, const struct key *key, const struct config_field *field,
                         void *value)
{
    if (!config_is_blank(field))
        *(struct string_list *)value = (struct string_list){0};
    read_texts(config, key, field, value);
}

static void describe_command(const struct key *key, const void *value, struct key_sink *sink)
{
    const struct string_list *words = value;

    if (words->count > 0)
        sink->take(sink, key, "", string_list_join(*words, "\x1f"));
}

const struct key_type type_command = {
    .read = read_command,
    .describe = describe_command,
    .schema = "{'type': ['array', 'null'], 'items': {'type': ['string', 'number', 'boolean']}}",
};

struct variable_reader {
    struct config config; /* first, as config_block hands back only that */
    struct string_list *variables;
    size_t first; /* those before it are from earlier files, and may be set again */
    bool is_full;
};

static struct slice name_of_variable(const char *entry)
{
    return slice_first(slice_of(entry), strcspn(entry, "="));
}

static bool is_variable_name(struct slice name)
{
    return name.length > 0 && slice_span(name, ASCII_ALPHANUMERICS "_.-") == name.length;
}

/* Unlike other values, a variable's keeps its spaces, and may be empty. */
static void read_variable(struct config *config, const struct config_field *variable,
                          const char *const *names)
{
    struct variable_reader *reader = (struct variable_reader *)config;
    struct config_field named = {"a variable", .value = variable->value};
    struct slice name = variable->key->text;
    const char *text = variable->value->kind == NODE_NULL ? "" : variable->value->text.data;
    size_t mistakes = config->problems->count;

    (void)names;
    if (config->skips_unset_variables && variable->value->kind == NODE_SCALAR && text[0] == '$' &&
        is_variable_name(slice_of(text + 1)) && !config->lookup(text + 1))
        return;
    if (!is_variable_name(name))
        problems_add(config->problems, variable->key->place, "\"%.*s\" is not a variable's name",
                     EXCERPT(name));
    else if (config_text(config, &named, &(struct slice){0}) && text[0] == '$')
        text = text[1] == '$' ? text + 1 : config->lookup(text + 1);
    for (size_t i = reader->first; i < reader->variables->count; i++) {
        if (slice_equals(name_of_variable(reader->variables->items[i]), name.data))
            problems_add(config->problems, variable->key->place, "the variable %.*s is set twice: keep one",
                         EXCERPT(name));
    }
    if (config->problems->count > mistakes || reader->is_full)
        return;
    reader->is_full = reader->variables->count == SETTINGS_LIST_MAX;
    if (reader->is_full)
        refuse_too_many(config, "environment", variable->key->place);
    else
        STRING_LIST_ADD(reader->variables, arena_format("%s=%s", name.data, text));
}

static void read_environment(struct config *config, const struct key *key, const struct config_field *field,
                             void *value)
{
    struct variable_reader reader = {
        .config = *config, .variables = value, .first = ((struct string_list *)value)->count};

    if (field->value->kind == NODE_SCALAR || field->value->kind == NODE_SEQUENCE)
        problems_add(config->problems, field->value->place,
                     "%s must be a block of lines like \"NAME: value\"", key->name);
    else
        config_block(&reader.config, field, (const char *const[]){NULL}, NULL, read_variable);
    *config = reader.config;
}

/* NAME=VALUE, or NAME for the caller's value. */
static void read_variable_flag(struct config *config, const struct key *key, const char *text, void *value)
{
    struct slice name = name_of_variable(text);

    if (!is_variable_name(name))
        problems_add(config->problems, (struct place){0},
                     "\"%.*s\" is not a variable's name: write --%s NAME=VALUE, or --%s NAME", EXCERPT(name),
                     key->flag, key->flag);
    else if (text[name.length] == '=')
        STRING_LIST_ADD(value, text);
    else if (config->lookup(text))
        STRING_LIST_ADD(value, arena_format("%s=%s", text, config->lookup(text)));
    else
        notice("%s is not set here, so the sandbox does not get it", text);
}

/* A value can be a secret, so only its digest is given. */
static void describe_environment(const struct key *key, const void *value, struct key_sink *sink)
{
    struct string_list variables = string_list_last_values(*(const struct string_list *)value);

    for (size_t i = 0; i < variables.count; i++)
        sink->take(sink, key, arena_format(" %.*s", SLICE_ARGS(name_of_variable(variables.items[i]))),
                   sha256_of(slice_of(variables.items[i])).text);
}

const struct key_type type_environment = {
    .is_list = true,
    .read = read_environment,
    .read_flag = read_variable_flag,
    .describe = describe_environment,
    .schema = SCHEMA_ENTRIES,
};

static void read_label_flag(struct config *config, const struct key *key, const char *text, void *value)
{
    struct slice name = name_of_variable(text);

    if (is_variable_name(name) && text[name.length] == '=')
        STRING_LIST_ADD(value, text);
    else
        problems_add(config->problems, (struct place){0},
                     "--%s cannot be \"%s\": write NAME=VALUE, with letters, digits, dots, hyphens and "
                     "underscores in the name",
                     key->flag, text);
}

const struct key_type type_labels = {
    .is_list = true,
    .read = read_environment,
    .read_flag = read_label_flag,
    .describe = describe_environment,
    .schema = SCHEMA_ENTRIES,
};

static bool is_target(struct slice path)
{
    return slice_starts_with(path, "/") || config_is_in_home(path);
}

static void add_mount(struct mount_settings *mounts, struct mount_setting mount)
{
    mounts->items = arena_grow(mounts->items, mounts->count, sizeof mount);
    mounts->items[mounts->count++] = mount;
}

static void read_mount(struct config *config, const struct node *item, struct mount_settings *mounts)
{
    enum {
        SOURCE,
        TARGET,
        READ_ONLY,
        TMPFS,
        NAME_COUNT
    };
    static const char *const names[NAME_COUNT + 1] = {"host_path", "container_path", "read_only", "tmpfs"};
    struct config_field found[NAME_COUNT];
    struct mount_setting mount = {0};
    struct slice text;

    config_block(config, &(struct config_field){"a mount", .value = item}, names, found,
                 config_refuse_unknown_key);
    config_refuse_blank(config, &found[READ_ONLY]);
    config_boolean(config, &found[READ_ONLY], &mount.is_read_only);
    scalar_read_size(config, &found[TMPFS], TMPFS_MIN, &mount.size);
    if (config_text(config, &found[SOURCE], &text))
        mount.source = config_path(config, text);
    if (config_text(config, &found[TARGET], &text) && is_target(text))
        mount.target = arena_copy(text);

    bool has_one_source = config_is_given(&found[SOURCE]) != config_is_given(&found[TMPFS]);

    if (mount.target && has_one_source && !(mount.size && mount.is_read_only))
        add_mount(mounts, mount);
    else if (item->kind != NODE_SCALAR && item->kind != NODE_SEQUENCE)
        problems_add(config->problems, item->place,
                     "a mount needs a container_path that starts with / or ~/, and either a host_path or a "
                     "writable tmpfs: SIZE");
}

static void read_mounts(struct config *config, const struct key *key, const struct config_field *field,
                        void *value)
{
    struct mount_settings *mounts = value;

    for (const struct node *item = config_list(config, field); item; item = item->next) {
        if (mounts->count == SETTINGS_LIST_MAX) {
            refuse_too_many(config, key->name, field->value->place);
            return;
        }
        read_mount(config, item, mounts);
    }
}

/* A source alone keeps its place: one in the home folder goes to the sandbox's. */
static const char *own_target(struct config *config, const char *source)
{
    const char *home = config->lookup("HOME");
    size_t length = home ? strlen(home) : 0;

    if (length > 1 && strncmp(source, home, length) == 0 && source[length] == '/')
        return arena_format("~%s", source + length);
    return source;
}

/* SRC[:DST][:ro] */
static void read_mount_flag(struct config *config, const struct key *key, const char *text, void *value)
{
    struct slice rest = slice_of(text);
    struct slice mode = slice_tail(rest, ':');
    bool has_mode = mode.length < rest.length && (slice_equals(mode, "ro") || slice_equals(mode, "rw"));

    rest.length -= has_mode ? mode.length + 1 : 0;

    bool has_target = slice_has(rest, ':');
    const char *source = config_path(config, slice_cut(&rest, ':'));
    const char *target = has_target ? arena_copy(rest) : own_target(config, source);
    if (source[0] && is_target(slice_of(target)) && !strchr(target, ':'))
        add_mount(value, (struct mount_setting){source, target,
                                                .is_read_only = has_mode && slice_equals(mode, "ro")});
    else
        problems_add(config->problems, (struct place){0},
                     "--%s cannot be \"%s\": write SRC:DST or SRC:DST:ro, where DST starts with / or ~. If "
                     "SRC does, DST may be left out",
                     key->flag, text);
}

static void describe_mounts(const struct key *key, const void *value, struct key_sink *sink)
{
    const struct mount_settings *mounts = value;

    for (size_t i = 0; i < mounts->count; i++) {
        const struct mount_setting *mount = &mounts->items[i];

        sink->take(sink, key, "",
                   arena_format("%s:%s:%s:%" PRIu64, mount->source ? mount->source : "", mount->target,
                                mount->is_read_only ? "ro" : "rw", mount->size));
    }
}

const struct key_type type_mounts = {
    .is_list = true,
    .read = read_mounts,
    .read_flag = read_mount_flag,
    .describe = describe_mounts,
    .schema =
        "{'type': ['array', 'null'], 'items': {"
        " 'type': ['object', 'null'], 'additionalProperties': false, 'required': ['container_path'],"
        " 'properties': {"
        "  'host_path': {'description': 'relative to the folder of this file', 'type': ['string', 'null']},"
        "  'container_path': {'description': 'where it appears in the sandbox', 'type': 'string'},"
        "  'read_only': " SCHEMA_BOOLEAN ", 'tmpfs': " SCHEMA_SIZE "}}}",
};

static void read_tmpfs_flag(struct config *config, const struct key *key, const char *text, void *value)
{
    const char *colon = strrchr(text, ':');
    const char *flag = arena_format("--%s", key->flag);
    struct mount_setting mount = {0};

    if (!is_target(slice_of(text)) || !colon || !colon[1]) {
        problems_add(config->problems, (struct place){0},
                     "%s cannot be \"%s\": write DST:SIZE, like /scratch:256MiB", flag, text);
        return;
    }
    struct node size = {.kind = NODE_SCALAR, .text = slice_of(colon + 1)};

    scalar_read_size(config, &(struct config_field){flag, .value = &size}, TMPFS_MIN, &mount.size);
    mount.target = arena_copy((struct slice){text, (size_t)(colon - text)});
    if (mount.size > 0)
        add_mount(value, mount);
}

const struct key_type type_tmpfs = {.is_list = true, .read_flag = read_tmpfs_flag};

static void add_word(struct config *config, const struct key *key, const struct config_field *field,
                     bool *set)
{
    unsigned index = config_word(config, field, key->words, UINT32_MAX);

    if (index != UINT32_MAX)
        set[index] = true;
}

static void read_word_set(struct config *config, const struct key *key, const struct config_field *field,
                          void *value)
{
    for (const struct node *item = config_list(config, field); item; item = item->next)
        add_word(config, key, &(struct config_field){key->name, .value = item}, value);
}

static void read_word_set_flag(struct config *config, const struct key *key, const char *text, void *value)
{
    struct node word = {.kind = NODE_SCALAR, .text = slice_of(text)};

    add_word(config, key, &(struct config_field){arena_format("--%s", key->flag), .value = &word}, value);
}

static void describe_word_set(const struct key *key, const void *value, struct key_sink *sink)
{
    const bool *set = value;

    for (size_t i = 0; key->words[i]; i++) {
        if (set[i])
            sink->take(sink, key, "", key->words[i]);
    }
}

const struct key_type type_word_set = {
    .is_list = true,
    .read = read_word_set,
    .read_flag = read_word_set_flag,
    .describe = describe_word_set,
    .schema = "{'type': ['array', 'null'], 'items': {'anyOf': [" SCHEMA_VARIABLE "]}}",
};

static void add_port(struct config *config, const struct config_field *field, struct port_settings *ports)
{
    struct slice text;
    uint64_t inside;
    uint64_t outside;

    if (!config_text(config, field, &text))
        return;

    struct slice inside_text = text;
    struct slice outside_text = slice_has(text, ':') ? slice_cut(&inside_text, ':') : slice_of("0");
    if (!slice_to_number(inside_text, UINT16_MAX, &inside) || inside == 0 ||
        !slice_to_number(outside_text, UINT16_MAX, &outside))
        problems_add(
            config->problems, field->value->place,
            "%s cannot be \"%.*s\": write the sandbox's port, like 8080, or the host's too, like 9000:8080",
            field->name, EXCERPT(text));
    else if (ports->count == PUBLISHED_PORTS_MAX)
        problems_add(config->problems, field->value->place, "a sandbox can publish at most %d ports",
                     PUBLISHED_PORTS_MAX);
    else
        ports->items[ports->count++] = (struct port_setting){(uint16_t)inside, (uint16_t)outside};
}

static void read_ports(struct config *config, const struct key *key, const struct config_field *field,
                       void *value)
{
    for (const struct node *item = config_list(config, field); item; item = item->next)
        add_port(config, &(struct config_field){key->name, .value = item}, value);
}

static void read_port_flag(struct config *config, const struct key *key, const char *text, void *value)
{
    struct node port = {.kind = NODE_SCALAR, .text = slice_of(text)};

    add_port(config, &(struct config_field){arena_format("--%s", key->flag), .value = &port}, value);
}

static void describe_ports(const struct key *key, const void *value, struct key_sink *sink)
{
    const struct port_settings *ports = value;

    for (size_t i = 0; i < ports->count; i++)
        sink->take(sink, key, "", arena_format("%u:%u", ports->items[i].outside, ports->items[i].inside));
}

const struct key_type type_ports = {
    .is_list = true,
    .read = read_ports,
    .read_flag = read_port_flag,
    .describe = describe_ports,
    .schema = "{'type': ['array', 'null'], 'items': {'type': ['integer', 'string']}}",
};

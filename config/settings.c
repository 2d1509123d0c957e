#include "config/settings.h"

#include <stdio.h>
#include <string.h>

#define MEMORY_MIN (16 * MIB)
#define TMPFS_MIN (4 * KIB)

const char *const settings_permit_words[] = {"debuggers", "browsers", NULL};

typedef void setting_reader(struct config *config, const struct setting *setting, struct settings *settings);

static char *copy(struct slice text)
{
    char *result = strndup(text.data, text.length);

    INVARIANT(result != NULL);
    return result;
}

/* Says so once, at the first that is too many. */
static bool has_room(struct config *config, size_t count, const struct setting *setting, bool *has_said)
{
    if (count == SETTINGS_LIST_MAX && !*has_said)
        problems_add(config->problems, setting->value->place, "%s has more than %d entries", setting->name,
                     SETTINGS_LIST_MAX);
    *has_said |= count == SETTINGS_LIST_MAX;
    return count < SETTINGS_LIST_MAX;
}

static void add_text(struct texts *texts, char *text)
{
    texts->items = reallocarray(texts->items, texts->count + 1, sizeof *texts->items);
    INVARIANT(texts->items != NULL);
    texts->items[texts->count++] = text;
}

static void add_mount(struct settings *settings, struct mount_setting mount)
{
    settings->mounts = reallocarray(settings->mounts, settings->mount_count + 1, sizeof mount);
    INVARIANT(settings->mounts != NULL);
    settings->mounts[settings->mount_count++] = mount;
}

static void read_size(struct config *config, const struct setting *setting, uint64_t least,
                      const char *example, uint64_t *size)
{
    uint64_t given = 0;

    config_size(config, setting, &given);
    if (given > 0 && given < least)
        problems_add(config->problems, setting->value->place,
                     "%s is too small: write it with a unit, like %s", setting->name, example);
    *size = given ? given : *size;
}

static void read_mount(struct config *config, const struct node *item, struct settings *settings)
{
    enum {
        SOURCE,
        TARGET,
        READ_ONLY,
        TMPFS,
        KEY_COUNT
    };
    static const char *const keys[KEY_COUNT + 1] = {"host_path", "container_path", "read_only", "tmpfs"};
    struct setting found[KEY_COUNT];
    struct mount_setting mount = {0};
    struct slice source;
    struct slice target = slice_of("");

    config_block(config, &(struct setting){"a mount", .value = item}, keys, found, config_refuse_unknown_key);
    config_flag(config, &found[READ_ONLY], &mount.is_read_only);
    read_size(config, &found[TMPFS], TMPFS_MIN, "256 MiB", &mount.size);
    bool has_source = config_text(config, &found[SOURCE], &source);
    bool has_target = config_text(config, &found[TARGET], &target) && slice_starts_with(target, "/");
    if (has_target && config_is_given(&found[SOURCE]) != config_is_given(&found[TMPFS]) &&
        !(mount.size && mount.is_read_only))
        add_mount(settings, (struct mount_setting){has_source ? copy(source) : NULL, copy(target),
                                                   mount.is_read_only, mount.size});
    else if (item->kind != NODE_SCALAR && item->kind != NODE_SEQUENCE)
        problems_add(config->problems, item->place,
                     "a mount needs a container_path that starts with /, and either a host_path or a "
                     "writable tmpfs: SIZE");
}

static void read_mounts(struct config *config, const struct setting *setting, struct settings *settings)
{
    bool has_said = false;

    for (const struct node *item = config_list(config, setting);
         item && has_room(config, settings->mount_count, setting, &has_said); item = item->next)
        read_mount(config, item, settings);
}

/* DST:SIZE */
static void read_tmpfs(struct config *config, const struct setting *setting, struct settings *settings)
{
    struct slice text = setting->value->text;
    struct node size = {NODE_SCALAR, .text = slice_tail(text, ':')};
    struct mount_setting mount = {0};

    if (!slice_starts_with(text, "/") || size.text.length == 0 || size.text.length == text.length)
        problems_add(config->problems, size.place,
                     "%s cannot be \"%.*s\": write DST:SIZE, like /scratch:256MiB", setting->name,
                     EXCERPT(text));
    else
        read_size(config, &(struct setting){setting->name, .value = &size}, TMPFS_MIN, "256MiB", &mount.size);
    if (mount.size)
        add_mount(settings,
                  (struct mount_setting){NULL, copy(slice_first(text, text.length - size.text.length - 1)),
                                         .size = mount.size});
}

struct variable_reader {
    struct config config; /* first, as config_block hands back only that */
    struct settings *settings;
    bool has_said;
};

/* Unlike other values, a variable's keeps its spaces, and may be empty. */
static void read_variable(struct config *config, const struct setting *variable, const char *const *names)
{
    struct variable_reader *reader = (struct variable_reader *)config;
    struct texts *environment = &reader->settings->environment;
    struct setting named = {"a variable", .value = variable->value};
    struct slice name = variable->key->text;
    const char *value = variable->value->kind == NODE_NULL ? "" : variable->value->text.data;
    size_t mistakes = config->problems->count;
    char *entry;

    (void)names;
    if (name.length == 0 || slice_span(name, ASCII_ALPHANUMERICS "_.-") < name.length)
        problems_add(config->problems, variable->key->place, "\"%.*s\" is not a variable's name",
                     EXCERPT(name));
    else if (config_text(config, &named, &(struct slice){0}) && value[0] == '$')
        value = value[1] == '$' ? value + 1 : config->lookup(value + 1);
    for (size_t i = 0; i < environment->count; i++) {
        if (strncmp(environment->items[i], name.data, name.length) == 0 &&
            environment->items[i][name.length] == '=')
            problems_add(config->problems, variable->key->place, "the variable %.*s is set twice: keep one",
                         EXCERPT(name));
    }
    if (config->problems->count > mistakes ||
        !has_room(config, environment->count, &(struct setting){"environment", .value = variable->key},
                  &reader->has_said))
        return;
    INVARIANT(asprintf(&entry, "%s=%s", name.data, value) > 0);
    add_text(environment, entry);
}

static void read_environment(struct config *config, const struct setting *setting, struct settings *settings)
{
    struct variable_reader reader = {*config, settings};

    if (setting->value->kind == NODE_SCALAR || setting->value->kind == NODE_SEQUENCE)
        problems_add(config->problems, setting->value->place,
                     "environment must be a block of lines like \"NAME: value\"");
    else
        config_block(&reader.config, setting, (const char *const[]){NULL}, NULL, read_variable);
    *config = reader.config;
}

/* A flag gives one item, and the file a list. */
static const struct node *first_item(struct config *config, const struct setting *setting)
{
    return setting->key ? config_list(config, setting) : setting->value;
}

/* As written: "$(" and a space at either end are what people block. */
static void read_blocked(struct config *config, const struct setting *setting, struct settings *settings)
{
    bool has_said = false;

    for (const struct node *item = first_item(config, setting);
         item && has_room(config, settings->blocked.count, setting, &has_said); item = item->next) {
        if (item->kind != NODE_SCALAR || item->has_foreign_tag || slice_trim(item->text).length == 0 ||
            slice_has(item->text, '\0'))
            problems_add(config->problems, item->place,
                         "each entry of %s must be some text: put it in quotes", setting->name);
        else
            add_text(&settings->blocked, copy(item->text));
    }
}

static void read_permits(struct config *config, const struct setting *setting, struct settings *settings)
{
    for (const struct node *item = first_item(config, setting); item; item = item->next) {
        unsigned permit = config_word(config, &(struct setting){setting->name, .value = item},
                                      settings_permit_words, PERMIT_COUNT);
        if (permit < PERMIT_COUNT)
            settings->permits[permit] = true;
    }
}

static void read_cpus(struct config *config, const struct setting *setting, struct settings *settings)
{
    struct slice text;
    char *end;

    if (!config_text(config, setting, &text))
        return;
    double cpus = strtod(text.data, &end);
    if (end == text.data + text.length && cpus >= 0.01 && cpus <= 1024)
        settings->resources.millicpus = (uint32_t)(1000 * cpus + 0.5);
    else
        problems_add(config->problems, setting->value->place,
                     "%s cannot be \"%.*s\": write a number from 0.01 to 1024, like 2 or 0.5", setting->name,
                     EXCERPT(text));
}

static void read_block(struct config *config, const struct setting *block, const char *const *keys,
                       struct settings *settings)
{
    struct setting found[4];

    config_block(config, block, keys, found, config_refuse_unknown_key);
    for (size_t i = 0; keys[i]; i++)
        settings_read(config, keys[i], &found[i], settings);
}

static void read_resources(struct config *config, const struct setting *setting, struct settings *settings)
{
    read_block(config, setting, (const char *const[]){"memory", "cpus", "processes", "open_files", NULL},
               settings);
}

static void read_commands(struct config *config, const struct setting *setting, struct settings *settings)
{
    read_block(config, setting, (const char *const[]){"block_if_contains", "timeout", NULL}, settings);
}

static void read_workspace(struct config *config, const struct setting *setting, struct settings *settings)
{
    struct slice text;

    if (config_text(config, setting, &text))
        settings->workspace = copy(text);
}

static void read_layout(struct config *config, const struct setting *setting, struct settings *settings)
{
    settings->has_deerflow_layout =
        config_word(config, setting, (const char *const[]){"plain", "deerflow", NULL}, 0);
}

void settings_read(struct config *config, const char *key, const struct setting *setting,
                   struct settings *settings)
{
    const struct {
        const char *key;
        setting_reader *read;
        bool *flag;
        uint32_t *seconds;
        uint32_t *number;
        uint32_t least;
    } rows[] = {
        {"workspace", read_workspace},
        {"layout", read_layout},
        {"mounts", read_mounts},
        {"tmpfs", read_tmpfs},
        {"environment", read_environment},
        {"resources", read_resources},
        {"cpus", read_cpus},
        {"permit", read_permits},
        {"commands", read_commands},
        {"block_if_contains", read_blocked},
        {"audit_files", .flag = &settings->audits_files},
        {"audit_arguments", .flag = &settings->audits_arguments},
        {"idle_timeout", .seconds = &settings->idle_timeout},
        {"timeout", .seconds = &settings->command_timeout},
        {"processes", .number = &settings->resources.processes, .least = 16},
        {"open_files", .number = &settings->resources.open_files, .least = 16},
        {"freeze_after", .number = &settings->freeze_after},
    };

    if (strcmp(key, "memory") == 0)
        read_size(config, setting, MEMORY_MIN, "512 MiB", &settings->resources.memory);
    for (size_t i = 0; setting->value && i < COUNT_OF(rows); i++) {
        if (strcmp(key, rows[i].key) != 0)
            continue;
        if (rows[i].read)
            rows[i].read(config, setting, settings);
        else if (rows[i].flag)
            config_flag(config, setting, rows[i].flag);
        else if (rows[i].seconds)
            config_seconds(config, setting, rows[i].seconds);
        else
            config_number(config, setting, rows[i].least, 4194304, rows[i].number);
    }
}

void settings_read_flag(const char *flag, const char *key, const char *value, struct settings *settings,
                        struct problems *problems)
{
    struct node node = {NODE_SCALAR, .text = slice_of(value)};

    if (slice_trim(node.text).length == 0)
        problems_add(problems, node.place, "%s needs a value", flag);
    else
        settings_read(&(struct config){problems, config_no_variables}, key,
                      &(struct setting){flag, .value = &node}, settings);
}

static void free_texts(struct texts *texts)
{
    for (size_t i = 0; i < texts->count; i++)
        free(texts->items[i]);
    free(texts->items);
}

void settings_free(struct settings *settings)
{
    for (size_t i = 0; i < settings->mount_count; i++) {
        free(settings->mounts[i].source);
        free(settings->mounts[i].target);
    }
    free(settings->mounts);
    free(settings->workspace);
    free_texts(&settings->environment);
    free_texts(&settings->blocked);
    *settings = (struct settings){0};
}

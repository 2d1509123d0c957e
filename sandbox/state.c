#include "sandbox/state.h"

#include "system/locks.h"
#include "system/reserve.h"
#include "system/state_folder.h"

#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

#define FIRST_CONTROL_VERSION 1 /* its files do not name a version */

static const char *const status_words[] = {"starting", "running", "frozen",        "cut off",
                                           "stopping", "dead",    "not answering", NULL};

static bool is_name(struct slice name)
{
    return name.length <= SANDBOX_NAME_MAX && slice_span(name, ASCII_ALPHANUMERICS) > 0 &&
           slice_span(name, ASCII_ALPHANUMERICS "._-") == name.length;
}

bool state_check_name(const char *name, const char *what, struct error *error)
{
    return is_name(slice_of(name)) || error_add(error,
                                                "%s cannot be \"%s\": use up to %d letters, digits, dots, "
                                                "hyphens and underscores, with a letter or digit first",
                                                what, name, SANDBOX_NAME_MAX);
}

struct string_list state_names(void)
{
    struct string_list names = {0};
    struct dirent **entries = NULL;
    int count = scandir(arena_format("%s/sandboxes", state_folder()), &entries, NULL, alphasort);

    for (int i = 0; i < count; i++) {
        struct slice file = slice_of(entries[i]->d_name);
        struct slice name = slice_first(file, file.length - strlen(".json"));

        if (slice_equals(slice_after(file, name.length), ".json") && is_name(name))
            STRING_LIST_ADD(&names, arena_copy(name));
        free(entries[i]);
    }
    free(entries);
    return names;
}

static const char *path_of(const char *name)
{
    return arena_format("%s/sandboxes/%s.json", state_folder(), name);
}

/* Like a reader of bytes, it remembers a failure, so the fields read like a list. */
struct field_reader {
    json_t *object;
    const char *bad_field;
};

/* NULL if it is absent, or is not of this type. */
static json_t *read_optional(struct field_reader *reader, const char *key, json_type type)
{
    json_t *value = json_object_get(reader->object, key);

    if (!value || json_typeof(value) == type || (type == JSON_TRUE && json_is_false(value)))
        return value;
    reader->bad_field = key;
    return NULL;
}

static const char *read_optional_text(struct field_reader *reader, const char *key)
{
    json_t *value = read_optional(reader, key, JSON_STRING);

    return value ? arena_string(json_string_value(value)) : NULL;
}

static const char *read_text(struct field_reader *reader, const char *key)
{
    const char *text = read_optional_text(reader, key);

    if (!text)
        reader->bad_field = key;
    return text ? text : "";
}

static unsigned read_word(struct field_reader *reader, const char *key, const char *const *words)
{
    const char *text = read_text(reader, key);

    for (unsigned i = 0; words[i]; i++) {
        if (strcmp(text, words[i]) == 0)
            return i;
    }
    reader->bad_field = key;
    return 0;
}

static bool read_boolean(struct field_reader *reader, const char *key)
{
    return json_is_true(read_optional(reader, key, JSON_TRUE));
}

static uint32_t read_number(struct field_reader *reader, const char *key)
{
    return (uint32_t)json_integer_value(read_optional(reader, key, JSON_INTEGER));
}

static void read_published(struct field_reader *reader, struct sandbox_state *state)
{
    json_t *list = read_optional(reader, "published", JSON_ARRAY);

    for (size_t i = 0; i < json_array_size(list) && i < PUBLISHED_PORTS_MAX; i++) {
        json_t *one = json_array_get(list, i);

        state->published[state->published_count++] =
            (struct published_url){(uint16_t)json_number_at(one, "port"), arena_string(json_text(one, "url")),
                                   read_optional_text(&(struct field_reader){one}, "link")};
    }
}

static void read_fields(struct field_reader *reader, struct sandbox_state *state)
{
    state->name = read_text(reader, "name");
    state->instance = read_text(reader, "instance");
    state->backend = read_text(reader, "backend");
    state->created = read_text(reader, "created");
    state->created_ms = (uint64_t)json_integer_value(read_optional(reader, "created_ms", JSON_INTEGER));
    state->labels = json_to_entries(read_optional(reader, "labels", JSON_OBJECT));
    state->quiet_rules = json_to_strings(read_optional(reader, "quiet", JSON_ARRAY));
    state->gateway_url = read_optional_text(reader, "gateway");
    state->token_path = read_optional_text(reader, "token_file");
    state->status = read_word(reader, "status", status_words);
    state->supervisor = (pid_t)read_number(reader, "supervisor");
    state->cause_of_end = read_optional_text(reader, "cause_of_end");
    state->control_path = read_text(reader, "control");
    state->control_version = read_number(reader, "control_version");
    if (state->control_version == 0)
        state->control_version = FIRST_CONTROL_VERSION;
    state->digest = read_text(reader, "digest");
    state->parts = json_to_entries(read_optional(reader, "parts", JSON_OBJECT));
    state->mode = read_word(reader, "mode", policy_mode_words);
    state->is_learning = read_boolean(reader, "learning");
    state->has_upstream_proxy = read_boolean(reader, "has_upstream_proxy");
    state->image = read_optional_text(reader, "image");
    state->workspace = read_text(reader, "workspace");
    state->audit_path = read_text(reader, "audit");
    state->mount_table = mount_table_read(read_optional(reader, "view", JSON_OBJECT));
    state->variable_names = json_to_strings(read_optional(reader, "variable_names", JSON_ARRAY));
    state->setting_marks = json_to_strings(read_optional(reader, "setting_marks", JSON_ARRAY));
    state->file_marks = json_to_strings(read_optional(reader, "file_marks", JSON_ARRAY));
    state->command_timeout = read_number(reader, "timeout");
    state->has_tools = read_boolean(reader, "has_tools");
    state->has_other_user = read_boolean(reader, "has_other_user");
    state->has_background_command = read_boolean(reader, "has_background_command");
    state->token = read_optional_text(reader, "token");
    read_published(reader, state);
    state->metrics_port = (uint16_t)read_number(reader, "metrics_port");
    state->engine = json_to_entries(read_optional(reader, "engine", JSON_OBJECT));
    state->cgroups = json_to_entries(read_optional(reader, "cgroups", JSON_OBJECT));
}

struct sandbox_state *state_from_json(json_t *content, const char *name, const char *source,
                                      struct error *error)
{
    struct field_reader reader = {.object = content};
    struct sandbox_state *state = arena_alloc(sizeof *state);

    read_fields(&reader, state);
    if (!reader.bad_field && strcmp(state->name, name) != 0)
        reader.bad_field = "name";
    if (json_number_at(content, "v") != STATE_FORMAT_VERSION)
        error_add(error,
                  "cannot use %s: it is not of this version of Postern. Remove it if its sandbox is gone",
                  source);
    else if (reader.bad_field)
        error_add(error,
                  "cannot use %s: its field \"%s\" is missing or wrong. Remove it if its sandbox is gone",
                  source, reader.bad_field);
    else
        return state;
    return NULL;
}

bool state_load(const char *name, struct sandbox_state **state, struct error *error)
{
    FILE *file = fopen(path_of(name), "re");
    json_error_t syntax;

    *state = NULL;
    if (!file)
        return errno == ENOENT || error_add(error, "cannot read %s: %s", path_of(name), strerror(errno));
    json_t *content = json_loadf(file, 0, &syntax);
    fclose(file);
    if (!content)
        return error_add(error, "cannot use %s: %s. Remove it if its sandbox is gone", path_of(name),
                         syntax.text);
    *state = state_from_json(content, name, path_of(name), error);
    json_decref(content);
    return *state != NULL;
}

enum state_file state_check_file(const struct sandbox_state *state)
{
    struct arena_mark mark = arena_mark();
    json_t *content = json_load_file(path_of(state->name), 0, NULL);
    const char *instance = json_text(content, "instance");
    enum state_file file = STATE_FILE_MISSING;

    if (instance[0])
        file = strcmp(instance, state->instance) == 0 ? STATE_FILE_OWN : STATE_FILE_TAKEN;
    json_decref(content);
    arena_release(mark);
    return file;
}

static json_t *published_json(const struct sandbox_state *state)
{
    json_t *list = json_array();

    for (size_t i = 0; i < state->published_count; i++)
        list =
            json_append_or_fail(list, json_pack("{si ss ss*}", "port", state->published[i].port, "url",
                                                state->published[i].url, "link", state->published[i].link));
    return list;
}

/* It fails if a path is not UTF-8. */
json_t *state_to_json(const struct sandbox_state *state)
{
    /* clang-format off */
    return json_pack("{si ss ss ss ss sI so so ss* ss* ss si ss* ss si ss so ss sb sb ss* ss ss so so so so si sb sb sb ss* so si so so}",
        "v", STATE_FORMAT_VERSION,
        "name", state->name,
        "instance", state->instance,
        "backend", state->backend,
        "created", state->created,
        "created_ms", (json_int_t)state->created_ms,
        "labels", json_from_entries(state->labels),
        "quiet", json_from_strings(state->quiet_rules),
        "gateway", state->gateway_url,
        "token_file", state->token_path,
        "status", status_words[state->status],
        "supervisor", state->supervisor,
        "cause_of_end", state->cause_of_end,
        "control", state->control_path,
        "control_version", state->control_version,
        "digest", state->digest,
        "parts", json_from_entries(state->parts),
        "mode", policy_mode_words[state->mode],
        "learning", state->is_learning,
        "has_upstream_proxy", state->has_upstream_proxy,
        "image", state->image,
        "workspace", state->workspace,
        "audit", state->audit_path,
        "view", mount_table_write(&state->mount_table),
        "variable_names", json_from_strings(state->variable_names),
        "setting_marks", json_from_strings(state->setting_marks),
        "file_marks", json_from_strings(state->file_marks),
        "timeout", state->command_timeout,
        "has_tools", state->has_tools,
        "has_other_user", state->has_other_user,
        "has_background_command", state->has_background_command,
        "token", state->token,
        "published", published_json(state),
        "metrics_port", state->metrics_port,
        "engine", json_from_entries(state->engine),
        "cgroups", json_from_entries(state->cgroups));
    /* clang-format on */
}

bool state_save(const struct sandbox_state *state, struct error *error)
{
    struct arena_mark mark = arena_mark();
    const char *path = path_of(state->name);
    const char *draft = arena_format("%s.new", path);
    json_t *content = state_to_json(state);
    bool is_saved = false;

    while (content && !is_saved) {
        is_saved = json_dump_file(content, draft, JSON_INDENT(2)) == 0 && rename(draft, path) == 0;
        if (!is_saved && !reserve_release())
            break;
    }
    if (!is_saved) {
        error_add(error, "cannot write %s: %s", path,
                  content ? strerror(errno)
                          : "the paths of the state folder and the audit log must be UTF-8");
        unlink(draft);
    }
    json_decref(content);
    arena_release(mark);
    return is_saved;
}

const char *state_trust_folder(const char *instance)
{
    return arena_format("%s/sandboxes/%s.trust", state_folder(), instance);
}

const char *state_supplied_folder(const char *instance)
{
    return arena_format("%s/sandboxes/%s.files", state_folder(), instance);
}

const char *state_host_link_path(const char *instance)
{
    return arena_format("%s/sandboxes/%s.host", state_folder(), instance);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

void state_forget(const struct sandbox_state *state)
{
    nftw(state_trust_folder(state->instance), remove_entry, 2, FTW_DEPTH | FTW_PHYS);
    nftw(state_supplied_folder(state->instance), remove_entry, 2, FTW_DEPTH | FTW_PHYS);
    unlink(state->control_path);
    unlink(state_host_link_path(state->instance));
    if (state_check_file(state) != STATE_FILE_TAKEN)
        unlink(path_of(state->name));
}

enum sandbox_status state_status(const struct sandbox_state *state)
{
    return locks_is_alive(state->instance) ? state->status : SANDBOX_DEAD;
}

bool state_is_over(const struct sandbox_state *state)
{
    enum sandbox_status status = state_status(state);

    return status == SANDBOX_STOPPING || status == SANDBOX_DEAD;
}

const char *state_status_word(enum sandbox_status status)
{
    return status_words[status];
}

json_t *state_public_json(const struct sandbox_state *state)
{
    /* clang-format off */
    return json_pack("{ss ss ss ss ss sb ss? ss ss ss ss so ss? so? so so?}",
        "status", status_words[state_status(state)],
        "name", state->name,
        "instance", state->instance,
        "backend", state->backend,
        "mode", policy_mode_words[state->mode],
        "learning", state->is_learning,
        "image", state->image,
        "created", state->created,
        "workspace", state->workspace,
        "audit", state->audit_path,
        "digest", state->digest,
        "published", published_json(state),
        "token", state->token,
        "supervisor", state->supervisor ? json_integer(state->supervisor) : NULL,
        "labels", json_from_entries(state->labels),
        "metrics_port", state->metrics_port ? json_integer(state->metrics_port) : NULL);
    /* clang-format on */
}

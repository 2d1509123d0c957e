#include "mcp/catalogue.h"

#include "base/slice.h"

#include <string.h>

#define PARAMETERS_MAX 3

enum kind {
    KIND_TEXT,  /* without a NUL */
    KIND_BYTES, /* any string */
    KIND_COUNT,
    KIND_ENCODING,
};

struct parameter {
    const char *name;
    enum kind kind;
    bool is_required;
    size_t most; /* bytes, or the count itself */
    const char *description;
};

#define PATH_WORDS "Absolute, or relative to the working directory."

/* clang-format off */
static const struct {
    const char *name;
    bool only_reads;
    const char *description;
    struct parameter parameters[PARAMETERS_MAX + 1];
} tools[TOOL_COUNT] = {
    [TOOL_RUN] = {"run_bash_command", false,
        "Runs a command with bash in the sandbox, and returns its exit code, stdout and stderr. Each call "
        "starts in the working directory, with no input. Long output is cut in the middle. A background job "
        "must redirect its output. The network allows only some hosts and requests, and what it refused is "
        "listed in the result: ask the user about those, and do not look for a way round.",
        {{"command", KIND_TEXT, true, 120 * KIB, "The command, or a whole script."},
         {"timeout", KIND_COUNT, false, INT32_MAX, "Seconds after which it is ended, with exit code 124."}}},
    [TOOL_READ] = {"read_file", true,
        "Reads a file in the sandbox's workspace or another shared folder, up to 64 KiB in one call.",
        {{"path", KIND_TEXT, true, 4 * KIB, PATH_WORDS},
         {"offset", KIND_COUNT, false, SIZE_MAX / 2, "The byte to start at."},
         {"encoding", KIND_ENCODING, false, 0, "base64 for a file that is not UTF-8 text."}}},
    [TOOL_WRITE] = {"write_file", false,
        "Creates or replaces a file in the sandbox's workspace or another shared folder, and makes the "
        "folders on the way.",
        {{"path", KIND_TEXT, true, 4 * KIB, PATH_WORDS},
         {"content", KIND_BYTES, true, 16 * MIB, "All that the file is to hold."},
         {"encoding", KIND_ENCODING, false, 0, "How content is written."}}},
    [TOOL_LIST] = {"list_directory", true,
        "Lists a folder in the sandbox's workspace or another shared folder, up to 500 entries in one call.",
        {{"path", KIND_TEXT, false, 4 * KIB, PATH_WORDS " The default is that directory."},
         {"offset", KIND_COUNT, false, SIZE_MAX / 2, "How many entries to pass over."}}},
};
/* clang-format on */

static struct slice bytes_of(const json_t *value)
{
    return json_is_string(value) ? (struct slice){json_string_value(value), json_string_length(value)}
                                 : slice_of("");
}

enum tool catalogue_find(const json_t *name)
{
    enum tool tool = 0;

    while (tool < TOOL_COUNT && !slice_equals(bytes_of(name), tools[tool].name))
        tool++;
    return tool;
}

static json_t *schema_of(enum tool tool)
{
    json_t *properties = json_object();
    json_t *required = json_array();

    for (const struct parameter *parameter = tools[tool].parameters; parameter->name; parameter++) {
        json_object_set_new(
            properties, parameter->name,
            json_pack("{ss ss so*}", "type", parameter->kind == KIND_COUNT ? "integer" : "string",
                      "description", parameter->description, "enum",
                      parameter->kind == KIND_ENCODING ? json_pack("[ss]", "utf-8", "base64") : NULL));
        if (parameter->is_required)
            json_array_append_new(required, json_string(parameter->name));
    }
    return json_pack("{ss so so sb}", "type", "object", "properties", properties, "required", required,
                     "additionalProperties", false);
}

json_t *catalogue_describe(void)
{
    json_t *list = json_array();

    for (enum tool tool = 0; tool < TOOL_COUNT; tool++)
        json_array_append_new(list, json_pack("{ss ss so s{sb}}", "name", tools[tool].name, "description",
                                              tools[tool].description, "inputSchema", schema_of(tool),
                                              "annotations", "readOnlyHint", tools[tool].only_reads));
    return list;
}

static json_t *check_value(const struct parameter *parameter, const json_t *value)
{
    struct slice bytes = bytes_of(value);

    if (!value || json_is_null(value))
        return parameter->is_required ? json_sprintf("%s is missing", parameter->name) : NULL;
    if (parameter->kind == KIND_COUNT)
        return json_is_integer(value) && (uint64_t)json_integer_value(value) <= parameter->most
                   ? NULL
                   : json_sprintf("%s must be a whole number from 0 to %zu", parameter->name,
                                  parameter->most);
    if (parameter->kind == KIND_ENCODING)
        return slice_equals_nocase(bytes, "utf-8") || slice_equals_nocase(bytes, "base64")
                   ? NULL
                   : json_sprintf("%s must be utf-8 or base64", parameter->name);
    if (!json_is_string(value) || bytes.length > parameter->most)
        return json_sprintf("%s must be a string of at most %zu KiB", parameter->name, parameter->most / KIB);
    return parameter->kind == KIND_TEXT && slice_has(bytes, '\0')
               ? json_sprintf("%s cannot hold a NUL", parameter->name)
               : NULL;
}

/* An argument that was ignored, such as `append`, could cost a file. */
json_t *catalogue_check(enum tool tool, json_t *arguments)
{
    const struct parameter *parameters = tools[tool].parameters;
    json_t *fault = NULL;
    const char *key;
    json_t *value;

    if (arguments && !json_is_null(arguments) && !json_is_object(arguments))
        return json_string("arguments must be an object");
    json_object_foreach (arguments, key, value) {
        size_t i = 0;
        while (parameters[i].name && strcmp(parameters[i].name, key) != 0)
            i++;
        double real = json_real_value(value); /* JSON Schema counts 5.0 as an integer */
        if (json_is_real(value) && real >= 0 && real < 1e15 && (double)(json_int_t)real == real)
            json_object_set_new(arguments, key, json_integer((json_int_t)real));
        if (!parameters[i].name)
            return json_sprintf("%s has no parameter %s", tools[tool].name,
                                strlen(key) <= 64 ? key : "of that name");
    }
    for (size_t i = 0; !fault && parameters[i].name; i++)
        fault = check_value(&parameters[i], json_object_get(arguments, parameters[i].name));
    return fault;
}

#include "git/config.h"

#include <ctype.h>

#include "base/arena.h"
#include "base/writer.h"

/* A section's header or a variable, with its place in the text. */
struct item {
    const char *key; /* NULL for a header */
    const char *value;
    size_t start;
    size_t end;
};

struct parser {
    struct slice text;
    size_t at;
    struct writer scratch; /* as large as the text, so nothing that is read can overflow it */
    struct item *items;
    size_t count;
};

/* The end of the text reads as the end of a line. */
static char peek(const struct parser *parser)
{
    struct slice rest = slice_after(parser->text, parser->at);

    return (char)(rest.length == 0 || slice_starts_with(rest, "\r\n") ? '\n' : rest.data[0]);
}

static char take(struct parser *parser)
{
    char byte = peek(parser);

    if (parser->at < parser->text.length)
        parser->at += byte == '\n' && parser->text.data[parser->at] == '\r' ? 2 : 1;
    return byte;
}

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r';
}

static void skip_blanks(struct parser *parser)
{
    while (is_blank(peek(parser)))
        take(parser);
}

static void skip_line(struct parser *parser)
{
    while (take(parser) != '\n')
        continue;
}

static const char *take_scratch(struct parser *parser)
{
    const char *text = arena_copy(writer_result(&parser->scratch));

    parser->scratch.length = 0;
    return text;
}

static void read_name(struct parser *parser, bool may_have_dots)
{
    while (isalnum((unsigned char)peek(parser)) || peek(parser) == '-' ||
           (may_have_dots && peek(parser) == '.'))
        writer_char(&parser->scratch, ascii_lower(take(parser)));
}

/* After the bracket. NULL if it is malformed. */
static const char *read_header(struct parser *parser)
{
    read_name(parser, true);
    if (parser->scratch.length == 0)
        return NULL;
    if (is_blank(peek(parser))) {
        skip_blanks(parser);
        if (take(parser) != '"')
            return NULL;
        writer_char(&parser->scratch, '.');
        for (char byte; (byte = take(parser)) != '"';) {
            if (byte == '\\')
                byte = take(parser);
            if (byte == '\n')
                return NULL;
            writer_char(&parser->scratch, byte);
        }
    }
    return take(parser) == ']' && parser->scratch.length < KIB ? take_scratch(parser) : NULL;
}

static bool read_escape(struct parser *parser)
{
    static const char written[] = "tbn\\\"";
    char byte = take(parser);
    const char *known = strchr(written, byte);

    if (known)
        writer_char(&parser->scratch, "\t\b\n\\\""[known - written]);
    return known || byte == '\n';
}

/* After the name, to the end of its line. NULL if it is malformed. */
static const char *read_value(struct parser *parser)
{
    bool is_quoted = false;
    size_t without_blanks = 0;

    skip_blanks(parser);
    char byte = take(parser);
    if (byte != '=')
        return byte == '\n' ? "true" : NULL;
    while ((byte = take(parser)) != '\n') {
        if (!is_quoted && (byte == '#' || byte == ';')) {
            skip_line(parser);
            break;
        }
        bool is_space = !is_quoted && is_blank(byte);
        if (byte == '"')
            is_quoted = !is_quoted;
        else if (byte == '\\' && !read_escape(parser))
            return NULL;
        else if (byte != '\\' && (!is_space || parser->scratch.length > 0))
            writer_char(&parser->scratch, byte);
        if (!is_space)
            without_blanks = parser->scratch.length;
    }
    parser->scratch.length = without_blanks;
    return is_quoted ? NULL : take_scratch(parser);
}

static bool parse(struct parser *parser)
{
    const char *section = NULL;

    if (parser->text.length > GIT_CONFIG_SIZE_MAX || slice_has(parser->text, '\0'))
        return false;
    parser->scratch =
        (struct writer){.data = arena_alloc(parser->text.length + 1), .capacity = parser->text.length + 1};
    parser->at = parser->text.length - slice_without_bom(parser->text).length;
    while (parser->at < parser->text.length) {
        struct item item = {.start = parser->at};

        skip_blanks(parser);
        if (strchr("\n#;", peek(parser))) {
            skip_line(parser);
            continue;
        }
        if (peek(parser) == '[') {
            take(parser);
            if (!(section = read_header(parser)))
                return false;
            if (peek(parser) == '\n')
                take(parser);
        } else {
            if (!section || !isalpha((unsigned char)peek(parser)))
                return false;
            read_name(parser, false);
            item.key = arena_format("%s.%s", section, take_scratch(parser));
            if (!(item.value = read_value(parser)))
                return false;
        }
        item.end = parser->at;
        parser->items = arena_grow(parser->items, parser->count, sizeof item);
        parser->items[parser->count++] = item;
    }
    return true;
}

json_t *git_config_parse(struct slice text)
{
    struct arena_mark mark = arena_mark();
    struct parser parser = {text};
    json_t *config = parse(&parser) ? json_object() : NULL;

    for (size_t i = 0; config && i < parser.count; i++) {
        const struct item *item = &parser.items[i];

        if (item->key && !json_object_get(config, item->key))
            json_object_set_new_nocheck(config, item->key, json_array());
        if (item->key)
            json_array_append_new(json_object_get(config, item->key), json_string_nocheck(item->value));
    }
    arena_release(mark);
    return config;
}

const char *git_config_value(const json_t *config, const char *key)
{
    const json_t *values = json_object_get(config, key);
    const char *value = json_string_value(json_array_get(values, json_array_size(values) - 1));

    return value ? value : "";
}

struct git_config_key git_config_split(const char *key)
{
    struct slice rest = slice_of(key);
    struct git_config_key parts = {.section = slice_cut(&rest, '.')};

    parts.name = slice_tail(rest, '.');
    if (parts.name.length < rest.length)
        parts.subsection = slice_first(rest, rest.length - parts.name.length - 1);
    return parts;
}

static const char *quoted(struct slice text)
{
    struct writer writer = {.data = arena_alloc(2 * text.length + 3), .capacity = 2 * text.length + 3};

    writer_char(&writer, '"');
    for (size_t i = 0; i < text.length; i++) {
        if (strchr("\"\\\n", text.data[i]))
            writer_char(&writer, '\\');
        writer_char(&writer, (char)(text.data[i] == '\n' ? 'n' : text.data[i]));
    }
    writer_char(&writer, '"');
    return writer.data;
}

static void add_sections(struct string_list *pieces, json_t *changes)
{
    const char *last_header = "";
    const char *key;
    json_t *values;

    json_object_foreach (changes, key, values) {
        struct git_config_key parts = git_config_split(key);
        const char *header =
            arena_format("[%.*s%s%s]\n", SLICE_ARGS(parts.section), parts.subsection.data ? " " : "",
                         parts.subsection.data ? quoted(parts.subsection) : "");

        for (size_t i = 0; i < json_array_size(values); i++, last_header = header) {
            struct slice value = slice_of(json_string_value(json_array_get(values, i)));
            bool is_plain = slice_span(value, ASCII_ALPHANUMERICS "+*/:@._-") == value.length;

            if (strcmp(header, last_header) != 0)
                STRING_LIST_ADD(pieces, header);
            STRING_LIST_ADD(
                pieces, arena_format("\t%s = %s\n", parts.name.data, is_plain ? value.data : quoted(value)));
        }
    }
}

/* A header goes with the last of its variables. */
static bool is_removed(const struct parser *parser, size_t index, const json_t *changes)
{
    size_t next = index + 1;

    if (parser->items[index].key)
        return json_object_get(changes, parser->items[index].key) != NULL;
    for (; next < parser->count && parser->items[next].key; next++) {
        if (!json_object_get(changes, parser->items[next].key))
            return false;
    }
    return next > index + 1;
}

const char *git_config_edit(struct slice text, json_t *changes)
{
    struct parser parser = {text};
    struct string_list pieces = {0};
    size_t copied = 0;

    INVARIANT(parse(&parser));
    for (size_t i = 0; i < parser.count; i++) {
        if (!is_removed(&parser, i, changes))
            continue;
        STRING_LIST_ADD(&pieces, arena_copy(slice_after(slice_first(text, parser.items[i].start), copied)));
        copied = parser.items[i].end;
    }
    STRING_LIST_ADD(&pieces, arena_copy(slice_after(text, copied)));

    /* A backslash at the very end would continue its value into what follows. */
    struct slice kept = slice_of(string_list_join(pieces, ""));
    struct slice trimmed = slice_trim(kept);
    pieces = (struct string_list){0};
    STRING_LIST_ADD(&pieces, kept.data, kept.length == 0 || kept.data[kept.length - 1] == '\n' ? "" : "\n",
                    trimmed.length > 0 && trimmed.data[trimmed.length - 1] == '\\' ? "\n" : "");
    add_sections(&pieces, changes);
    return string_list_join(pieces, "");
}

#include "config/syntax_error.h"

#include <string.h>

/* The first row whose words occur in libyaml's context or problem gives the cure. */
static const struct {
    const char *words;
    const char *cure;
} cures[] = {
    {"tab character", "indent with spaces, not tabs"},
    {"cannot start any token", "indent with spaces, not tabs, and quote text that starts with @, % or `"},
    {"quoted scalar", "close the quote, and write a backslash twice"},
    {"flow sequence", "put commas between the names, and close the list with ]"},
    {"flow mapping", "put commas between the keys, and close the block with }"},
    {"simple key", "write \"key: value\" with a space after the colon, and start a list's entry with \"- \""},
    {"", "check that this line and the one above are indented like their neighbours"},
};

struct place syntax_error_place(yaml_mark_t mark)
{
    return (struct place){(uint32_t)mark.line + 1, (uint32_t)mark.column + 1};
}

bool syntax_error_is_bad_alias(const yaml_parser_t *parser)
{
    return parser->context && strcmp(parser->context, "while scanning an alias") == 0;
}

/* An error in the encoding comes with an offset and no mark. */
static struct place place_of_offset(struct slice bytes, size_t offset)
{
    struct slice before = slice_first(bytes, offset);
    struct place place = {.line = 1, .column = (uint32_t)slice_tail(before, '\n').length + 1};

    for (size_t i = 0; i < before.length; i++)
        place.line += before.data[i] == '\n';
    return place;
}

/* What comes along when a policy is copied from a web page or a chat. */
static bool report_pasted_text(struct slice bytes, struct place place, struct problems *problems)
{
    struct slice line = slice_of("");

    for (uint32_t number = 0; number < place.line; number++)
        line = slice_cut(&bytes, '\n');
    if (!slice_starts_with(slice_trim(line), "```"))
        return problems_add_no_break_space(line, problems, place);
    problems_add(problems, place,
                 "``` is a Markdown fence, not YAML: remove it, and the one at the other end");
    return true;
}

void syntax_error_report(const yaml_parser_t *parser, struct slice bytes, struct problems *problems)
{
    const char *problem = parser->problem ? parser->problem : "out of memory";
    const char *context = parser->context ? parser->context : "";

    if (parser->error == YAML_READER_ERROR) {
        problems_add(problems, place_of_offset(bytes, parser->problem_offset),
                     "this is not UTF-8 text (%s): save the file as UTF-8", problem);
        return;
    }
    if (syntax_error_is_bad_alias(parser)) {
        problems_add(problems, syntax_error_place(parser->context_mark),
                     "a wildcard must be quoted in YAML: write it like \"*.example.com\"");
        return;
    }
    size_t row = 0;
    while (!strstr(context, cures[row].words) && !strstr(problem, cures[row].words))
        row++;

    /* What was left open is noticed lines later, but mended where it began. */
    bool was_left_open =
        strstr(context, "quoted") || strstr(context, "flow") || strstr(context, "simple key");
    struct place place = syntax_error_place(was_left_open ? parser->context_mark : parser->problem_mark);
    if (!report_pasted_text(bytes, place, problems))
        problems_add(problems, place, "invalid YAML (%s): %s", problem, cures[row].cure);
}

#include "config/import/text_lines.h"

#define SPACES " \t"
#define NO_BREAK_SPACE "\u00a0"

struct text_lines text_lines_of(struct slice bytes)
{
    return (struct text_lines){slice_without_bom(bytes)};
}

static struct slice without_comment(struct slice line)
{
    for (size_t i = 0; i < line.length; i++) {
        if (line.data[i] == '#' && (i == 0 || line.data[i - 1] == ' ' || line.data[i - 1] == '\t'))
            return slice_first(line, i);
    }
    return line;
}

bool text_lines_next(struct text_lines *lines, struct slice *line)
{
    while (lines->rest.length > 0) {
        size_t length = slice_span_until(lines->rest, "\r\n");
        struct slice end = slice_after(lines->rest, length);

        *line = slice_trim(without_comment(slice_first(lines->rest, length)));
        lines->rest = slice_after(end, slice_starts_with(end, "\r\n") ? 2 : 1);
        lines->number++;
        if (line->length > 0)
            return true;
    }
    return false;
}

/* Text from a web page or a spreadsheet has no-break spaces, which nobody can see. */
static size_t separator_length(struct slice text, const char *separators)
{
    if (slice_starts_with(text, NO_BREAK_SPACE))
        return strlen(NO_BREAK_SPACE);
    return slice_span(slice_first(text, 1), separators);
}

static struct slice take(struct slice *line, const char *separators)
{
    while (separator_length(*line, separators) > 0)
        *line = slice_after(*line, separator_length(*line, separators));
    struct slice word = {line->data, 0};

    for (; line->length > 0 && separator_length(*line, separators) == 0; *line = slice_after(*line, 1))
        word.length++;
    return word;
}

struct slice text_lines_word(struct slice *line)
{
    return take(line, SPACES);
}

struct slice text_lines_entry(struct slice *line)
{
    struct slice entry;

    do
        entry = take(line, SPACES ",;\"'");
    while (slice_equals(entry, "-"));
    return entry;
}

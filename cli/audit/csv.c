#include "cli/audit/views.h"

/* A spreadsheet would run the first kind as a formula, and make a number or a date of the second. */
static bool needs_apostrophe(struct slice text)
{
    return slice_span(text, "=+-@' ") > 0 || slice_equals_nocase(text, "true") ||
           slice_equals_nocase(text, "false") ||
           (slice_span(text, "0123456789.") > 0 && slice_span(text, "0123456789.,:/%+-eE") == text.length &&
            !address_parse(text, &(struct address){0}));
}

void csv_write_text(struct writer *line, struct slice text)
{
    writer_text(line, line->length > 0 ? "," : "");
    if (text.length == 0)
        return;
    writer_text(line, needs_apostrophe(text) ? "\"'" : "\"");
    while (slice_has(text, '"')) {
        writer_slice(line, slice_cut(&text, '"'));
        writer_text(line, "\"\"");
    }
    writer_slice(line, text);
    writer_char(line, '"');
}

/* The lines and words of a plain text file, without its comments. */
#pragma once

#include "base/slice.h"

struct text_lines {
    struct slice rest;
    uint32_t number; /* of the line that was taken last */
};

struct text_lines text_lines_of(struct slice bytes);

/* The next line that has content, trimmed. LF, CRLF and CR end one; a word that starts with # ends its
 * content. */
MUST_USE bool text_lines_next(struct text_lines *lines, struct slice *line);

/* Takes the next word. It is empty at the end of the line. */
struct slice text_lines_word(struct slice *line);

/* The same for a list, where commas and semicolons part entries too, and quotes and dashes mean nothing. */
struct slice text_lines_entry(struct slice *line);

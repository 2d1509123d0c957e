#include "cli/output.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

bool output_has_colour(void)
{
    const char *no_colour = getenv("NO_COLOR");

    return isatty(STDOUT_FILENO) && !(no_colour && no_colour[0]);
}

void output_table(struct string_list cells, size_t columns)
{
    size_t *widths = arena_alloc(columns * sizeof *widths);

    for (size_t i = 0; i < cells.count; i++) {
        cells.items[i] = arena_printable(cells.items[i]);
        if (strlen(cells.items[i]) > widths[i % columns])
            widths[i % columns] = strlen(cells.items[i]);
    }
    for (size_t row = 0; row < cells.count; row += columns) {
        struct string_list padded = {0};
        for (size_t i = 0; i < columns; i++)
            STRING_LIST_ADD(&padded, arena_format("%-*s", (int)widths[i], cells.items[row + i]));
        puts(arena_copy(slice_trim(slice_of(string_list_join(padded, "  ")))));
    }
}

void output_json(const json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    putchar('\n');
}

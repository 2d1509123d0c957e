#include "cli/doctor/findings.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#define SIZE (256 * KIB)

static const char *const labels[] = {[CHECK_HOLDS] = "ok", [CHECK_NOTE] = "note", [CHECK_FAILS] = "FAILED"};
static const char *const results[] = {[CHECK_HOLDS] = "ok", [CHECK_NOTE] = "note", [CHECK_FAILS] = "failed"};

/* A line for each: the result, a space, and the text. The processes take turns, so it needs no lock. */
static char *lines;
static bool prints;

bool findings_open(bool is_quiet)
{
    prints = !is_quiet;
    lines = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return lines != MAP_FAILED;
}

void findings_add(enum check_result result, const char *text)
{
    size_t length = strlen(lines);

    snprintf(lines + length, SIZE - length, "%s %s\n", results[result], arena_printable(text));
    if (prints)
        printf("%-8s%s\n", labels[result], arena_printable(text));
    fflush(stdout);
}

bool findings_mention(const char *words)
{
    return strstr(lines, words) != NULL;
}

json_t *findings_to_json(void)
{
    json_t *list = json_array();

    for (struct slice rest = slice_of(lines); rest.length > 0;) {
        struct slice text = slice_cut(&rest, '\n');
        const char *result = arena_copy(slice_cut(&text, ' '));
        const char *check = slice_has(text, ':') ? arena_copy(slice_cut(&text, ':')) : "verdict";

        json_array_append_new(list, json_pack("{ss ss ss}", "result", result, "check", check, "text",
                                              arena_copy(slice_trim(text))));
    }
    return list;
}

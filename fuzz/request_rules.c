/*
 * Rules for requests, against a naive matcher and naive servers. The first part has a rule on each line,
 * after
 * "+" for allow or "-" for deny. The second has a method and a path on each line.
 */
#include "policy/request_rules.h"
#include "fuzz/target.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define TEXT_MAX 256
#define LINES_MAX 8

struct words {
    size_t count;
    char items[TEXT_MAX][TEXT_MAX];
};

struct server {
    bool decodes_first;
    bool splits_after_decoding;
    bool drops_parameters;
};

static void decode(char *text)
{
    char *out = text;

    for (; *text; text++) {
        if (text[0] == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2])) {
            *out++ = (char)strtol((char[]){text[1], text[2], '\0'}, NULL, 16);
            text += 2;
        } else {
            *out++ = *text;
        }
    }
    *out = '\0';
}

/* Each resolves dot segments, so one that has slipped through leads elsewhere. */
static void read_as(struct server server, struct slice path, struct words *words)
{
    char text[TEXT_MAX];
    char *rest = text + 1;

    snprintf(text, sizeof text, "%.*s", SLICE_ARGS(path));
    if (server.decodes_first) {
        decode(text);
        text[strcspn(text, "?#")] = '\0';
    }
    if (server.splits_after_decoding)
        decode(text);
    words->count = 0;
    for (char *word; (word = strsep(&rest, "/"));) {
        if (!server.splits_after_decoding)
            decode(word);
        word[server.drops_parameters ? strcspn(word, ";") : strlen(word)] = '\0';
        if (strcmp(word, "..") == 0)
            words->count -= words->count > 0;
        else if (strcmp(word, ".") != 0)
            snprintf(words->items[words->count++], TEXT_MAX, "%s", word);
    }
}

/* covers[i][j] says whether the first i words of the rule cover the first j of the path. */
static bool matches(const struct words *rule, const struct words *path)
{
    static bool covers[TEXT_MAX + 1][TEXT_MAX + 1];

    for (size_t i = 0; i <= rule->count; i++) {
        for (size_t j = 0; j <= path->count; j++) {
            const char *word = i > 0 ? rule->items[i - 1] : NULL;

            if (!word)
                covers[i][j] = j == 0;
            else if (strcmp(word, "**") == 0)
                covers[i][j] = covers[i - 1][j] || (j > 0 && covers[i][j - 1]);
            else
                covers[i][j] = j > 0 && covers[i - 1][j - 1] &&
                               (strcmp(word, "*") == 0 ? path->items[j - 1][0] != '\0'
                                                       : strcmp(word, path->items[j - 1]) == 0);
        }
    }
    return covers[rule->count][path->count];
}

static bool any_matches(const struct request_patterns *list, struct server server,
                        const struct request_facts *request)
{
    static struct words rule;
    static struct words path;

    read_as(server, request->target, &path);
    for (size_t i = 0; i < list->count; i++) {
        struct slice text = slice_of(list->items[i].text);
        struct slice method = slice_cut(&text, ' ');

        read_as(server, text, &rule);
        if ((slice_equals(method, "*") || target_is_same(method, request->method)) && matches(&rule, &path))
            return true;
    }
    return false;
}

static void check(const struct request_entry *entry, const struct request_facts *request)
{
    enum reason reason = request_rules_judge(entry, request).refusal.reason;

    for (unsigned kind = 0; !reason && kind < 8; kind++) {
        struct server server = {kind & 1, kind & 2, kind & 4};

        HOLDS(any_matches(&entry->lists[ACTION_ALLOW], server, request) &&
              !any_matches(&entry->lists[ACTION_DENY], server, request));
    }
    HOLDS(reason != REASON_REQUEST_NOT_ALLOWED ||
          !any_matches(&entry->lists[ACTION_ALLOW], (struct server){0}, request));
}

void target_run(struct slice input)
{
    static struct problems problems;
    struct slice lines = target_take_part(&input);
    struct request_rules rules = {0};
    struct request_entry *entry =
        request_rules_entry(&rules, slice_of("a.test"), &problems, (struct place){0});

    for (int i = 0; i < LINES_MAX && lines.length > 0; i++) {
        struct slice line = slice_cut(&lines, '\n');

        problems.count = 0;
        if (slice_has(line, '/'))
            request_rules_add(entry, line.data[0] == '+' ? ACTION_ALLOW : ACTION_DENY, slice_after(line, 1),
                              &problems, (struct place){0});
    }
    for (int i = 0; i < LINES_MAX && input.length > 0; i++) {
        struct slice target = slice_first(slice_cut(&input, '\n'), TEXT_MAX - 1);
        struct slice method = slice_cut(&target, ' ');

        if (slice_starts_with(target, "/") && !slice_has(target, '\0'))
            check(entry, &(struct request_facts){method, request_path_without_query(target)});
    }
    request_rules_free(&rules);
}

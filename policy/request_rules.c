#include "policy/request_rules.h"

#include <stdlib.h>

#include "base/writer.h"

const char *const request_action_words[] = {"deny", "ask", "allow", NULL};

static bool is_text_of(const char *text, const struct rule *rule)
{
    return (text[0] == '*') == rule->is_wildcard &&
           strcmp(text + (rule->is_wildcard ? 2 : 0), rule->name.text) == 0;
}

struct request_entry *request_rules_entry(struct request_rules *rules, struct slice host,
                                          struct problems *problems, struct place place)
{
    size_t count = rules->hosts.count;
    struct rule rule;

    if (!rule_parse(host, &rule, problems, place))
        return NULL;
    for (size_t i = 0; i < count; i++) {
        if (is_text_of(rules->entries[i].host->text, &rule))
            return &rules->entries[i];
    }

    struct request_entry *entries =
        count < REQUEST_ENTRIES_MAX ? reallocarray(rules->entries, count + 1, sizeof *entries) : NULL;
    rules->entries = entries ? entries : rules->entries;
    if (!entries || !ruleset_add(&rules->hosts, &rule, place.line)) {
        problems_add(problems, place,
                     "there is room for the requests of %d hosts at most: cover some with \"*.\"",
                     REQUEST_ENTRIES_MAX);
        return NULL;
    }
    entries[count] = (struct request_entry){.host = rules->hosts.entries[count]};
    return &entries[count];
}

static int compare_patterns(const void *one, const void *other)
{
    return strcmp(((const struct request_pattern *)one)->text, ((const struct request_pattern *)other)->text);
}

void request_rules_add(struct request_entry *entry, enum request_action action, struct slice text,
                       struct problems *problems, struct place place)
{
    struct request_patterns *list = &entry->lists[action];
    struct request_pattern pattern = {""};

    if (!request_pattern_parse(text, &pattern, problems, place) ||
        (list->count > 0 && bsearch(&pattern, list->items, list->count, sizeof pattern, compare_patterns)))
        return;

    struct request_pattern *items =
        list->count < REQUEST_PATTERNS_MAX ? reallocarray(list->items, list->count + 1, sizeof *items) : NULL;
    if (!items) {
        problems_add(problems, place, "there is room for %d rules in a list at most: join some with * or **",
                     REQUEST_PATTERNS_MAX);
        return;
    }
    items[list->count++] = pattern;
    qsort(items, list->count, sizeof *items, compare_patterns);
    list->items = items;
    entry->open_questions |= request_pattern_open_questions(&pattern);
    entry->has_paths |= strchr(pattern.text, '/') != NULL;
}

const struct request_entry *request_rules_find(const struct request_rules *rules, const struct hostname *host)
{
    const struct ruleset_entry *match = ruleset_match(&rules->hosts, host);

    for (size_t i = 0; match && i < rules->hosts.count; i++) {
        if (rules->entries[i].host == match)
            return &rules->entries[i];
    }
    return NULL;
}

/* A rule that restricts must hold on any server, and one that allows must not reach further than it says. */
static struct request_verdict judge_reading(const struct request_entry *entry,
                                            const struct request_facts *request, unsigned reading)
{
    static const enum reason reasons[ACTION_COUNT] = {
        [ACTION_DENY] = REASON_REQUEST_DENIED, [ACTION_ASK] = REASON_REQUEST_NOT_ALLOWED};
    struct path_segments path;
    struct refusal refusal = request_path_read(request_path_without_query(request->target), reading, &path);

    if (refusal.reason)
        return (struct request_verdict){refusal};
    for (enum request_action action = 0; action < ACTION_COUNT; action++) {
        const struct request_patterns *list = &entry->lists[action];

        for (size_t i = 0; i < list->count; i++) {
            if (request_pattern_matches(&list->items[i], request, &path, reading,
                                        action == ACTION_ALLOW ? MATCH_EXACTLY : MATCH_LOOSELY))
                return (struct request_verdict){
                    {reasons[action]}, .asks = action == ACTION_ASK, .rule = list->items[i].text};
        }
    }
    return (struct request_verdict){{REASON_REQUEST_NOT_ALLOWED}, .asks = entry->otherwise_asks};
}

static struct request_verdict judge_readings(const struct request_entry *entry,
                                             const struct request_facts *request)
{
    unsigned questions =
        entry->open_questions | request_path_open_questions(request_path_without_query(request->target));
    struct request_verdict first = judge_reading(entry, request, 0);

    for (unsigned reading = 1; reading <= questions && first.refusal.reason != REASON_AMBIGUOUS_PATH;
         reading++) {
        struct request_verdict other = reading & ~questions ? first : judge_reading(entry, request, reading);

        if (other.refusal.reason == REASON_AMBIGUOUS_PATH)
            return other;
        if (other.refusal.reason != first.refusal.reason || other.asks != first.asks)
            return (struct request_verdict){
                {REASON_AMBIGUOUS_PATH, "servers read an escape or a semicolon of this path in two ways, and "
                                        "the rules allow only one"}};
    }
    return first;
}

/* apt asks a flat repository for /./Packages. That can mislead only a rule that has a path. */
struct request_verdict request_rules_judge(const struct request_entry *entry,
                                           const struct request_facts *request)
{
    struct slice target = request->target;
    const char *dot = entry->has_paths ? NULL
                                       : memmem(target.data, request_path_without_query(target).length, "/./",
                                                strlen("/./"));
    struct request_facts plain = *request;
    char bytes[2 * REQUEST_PATH_MAX];
    struct writer without_dot = WRITER_OVER(bytes);

    if (dot) {
        writer_slice(&without_dot, slice_first(target, (size_t)(dot - target.data)));
        writer_slice(&without_dot, slice_after(target, without_dot.length + strlen("/.")));
        plain.target = without_dot.failed ? target : writer_result(&without_dot);
    }
    return judge_readings(entry, &plain);
}

void request_rules_free(struct request_rules *rules)
{
    for (size_t i = 0; i < rules->hosts.count; i++) {
        for (enum request_action action = 0; action < ACTION_COUNT; action++)
            free(rules->entries[i].lists[action].items);
    }
    free(rules->entries);
    ruleset_free(&rules->hosts);
    *rules = (struct request_rules){0};
}

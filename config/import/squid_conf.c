#include "config/import/squid_conf.h"

#include "base/arena.h"
#include "config/import/text_lines.h"

#define WORDS_MAX (2 * (size_t)POLICY_RULES_MAX)

struct squid_acl *squid_conf_find(const struct squid_conf *conf, struct slice name)
{
    for (size_t i = 0; i < conf->acl_count; i++) {
        if (slice_same_nocase(conf->acls[i].name.text, name))
            return &conf->acls[i];
    }
    return NULL;
}

static void add_word(struct squid_words *words, struct squid_word word)
{
    words->items = arena_grow(words->items, words->count, sizeof word);
    words->items[words->count++] = word;
}

/* A backslash at the end of a line joins the next one to it. Stops after `most` words. */
static struct squid_words read_directive(struct text_lines *lines, size_t most)
{
    struct squid_words words = {0};
    bool goes_on = true;

    for (struct slice line; goes_on && words.count < most && text_lines_next(lines, &line);) {
        struct slice next = lines->rest;

        /* An empty line ends it too, or the directive after that would be taken for values. */
        next = slice_after(next, slice_span(next, " \t"));
        goes_on = line.data[line.length - 1] == '\\';
        line.length -= goes_on;
        goes_on &= slice_span(next, "\r\n") == 0;
        for (struct slice word; words.count < most && (word = text_lines_word(&line)).length > 0;)
            add_word(&words, (struct squid_word){word, {lines->number, 1}});
    }
    return words;
}

static void read_acl(struct squid_conf *conf, struct squid_words words, struct draft *draft)
{
    if (words.count < 3) {
        problems_add(&draft->mistakes, words.items[0].place,
                     "an acl needs a name and a type, like: acl sites dstdomain .example.com");
        return;
    }
    struct squid_acl *acl = squid_conf_find(conf, words.items[1].text);

    if (!acl) {
        conf->acls = arena_grow(conf->acls, conf->acl_count, sizeof *acl);
        acl = &conf->acls[conf->acl_count++];
        *acl = (struct squid_acl){words.items[1], words.items[2].text};
    }
    if (!slice_same_nocase(acl->type, words.items[2].text))
        problems_add(&draft->mistakes, words.items[0].place, "the acl %.*s has another type on line %u",
                     EXCERPT(acl->name.text), acl->name.place.line);
    for (size_t i = 3; i < words.count; i++) {
        struct slice text = words.items[i].text;

        if (!slice_equals(text, "-n") && !slice_equals(text, "-i") && !slice_equals(text, "--"))
            add_word(&acl->values, words.items[i]);
    }
}

static void read_rule(struct squid_conf *conf, struct squid_words words, struct draft *draft)
{
    bool is_include = slice_equals(words.items[0].text, "include");

    if (!is_include &&
        (words.count < 3 || words.count > 2 + SQUID_TERMS_MAX ||
         !(slice_equals(words.items[1].text, "allow") || slice_equals(words.items[1].text, "deny")))) {
        problems_add(&draft->mistakes, words.items[0].place,
                     "http_access needs allow or deny, and then 1 to %d acl names", SQUID_TERMS_MAX);
        return;
    }
    conf->rules = arena_grow(conf->rules, conf->rule_count, sizeof words);
    conf->rules[conf->rule_count++] = words;
}

struct squid_conf squid_conf_read(struct slice bytes, struct draft *draft)
{
    struct text_lines lines = text_lines_of(bytes);
    struct squid_conf conf = {0};
    size_t word_count = 0;

    while (lines.rest.length > 0 && draft->mistakes.count == 0) {
        struct squid_words words = read_directive(&lines, WORDS_MAX + 1 - word_count);

        if (words.count == 0)
            continue;
        struct squid_word first = words.items[0];

        word_count += words.count;
        if (slice_equals(first.text, "acl"))
            read_acl(&conf, words, draft);
        else if (slice_equals(first.text, "http_access") || slice_equals(first.text, "include"))
            read_rule(&conf, words, draft);
        else
            draft_leave_out(draft, first.text, first.place, "only acl and http_access are converted");
        if (word_count > WORDS_MAX || conf.acl_count > SQUID_LINES_MAX || conf.rule_count > SQUID_LINES_MAX)
            problems_add(&draft->mistakes, first.place,
                         "more than 200,000 words, 1,000 acl names or 1,000 http_access lines: convert the "
                         "list of names alone");
    }
    return conf;
}

#include "config/policy_edit.h"
#include "tests/unit/support.h"

#include <stdio.h>

/* Each file as it is after the edit, with what was inserted between bars. */
static const char *const edited[] = {
    "network:\n  allow_domains:\n    - a.test  # why|\n    - new.test|\n\n  # later\n  mode: allowlist\n",
    "network:\n  allow_domains:\n  - '*.a.test'|\n  - new.test|",
    "\xef\xbb\xbfnetwork:\r\n  allow_domains:\r\n    - a.test|\r\n    - new.test|\r\n",
    "network:\r  allow_domains:\r    - a.test|\r    - new.test|\r",
    "network:\n  allow_domains:  # none yet|\n    - new.test|\n  mode: allowlist\n",
    "network:  # ours|\n    allow_domains:\n      - new.test|\n    mode: allowlist\n",
    "network:|\n  allow_domains:\n    - new.test|\n",
    "network:\n  allow_domains: [|\"new.test\"|]  # none\n",
    "\xef\xbb\xbfnetwork: {allow_domains: [b\u00fccher.test, a.test|, new.test|]}",
    "network:\n  allow_domains: [\n    'a.test'|, 'new.test'|,\n  ]\n",
    "{\"network\": {\"allow_domains\": [\"a.test\"|, \"new.test\"|]}}",
    "{\"network\": {|\"allow_domains\": [\"new.test\"], |\"mode\": \"allowlist\"}}",
    "network: {|\"allow_domains\": [\"new.test\"]|}",
    "models: [x]\nsandbox:\n  use: x\n  network:\n    allow_domains:\n      - $HOST|\n      - new.test|\n",
    "network:\n  allow_domains: [NEW.test.]||\n",
};

static const char *look_up(const char *name)
{
    return strcmp(name, "HOST") == 0 ? "a.test" : NULL;
}

/* NULL on success, and else the cause. */
static const char *edit(struct slice file, struct policy_insertion *insertion)
{
    static struct error_text cause;
    struct hostname name = name_of("new.test");
    struct error error = {0};

    if (policy_edit_allow(file, look_up, &name, insertion, &error))
        return NULL;
    cause = error_cause(&error);
    error_clear(&error);
    return cause.text;
}

/* Valid until the next call. */
static const char *original(const char *marked, struct slice *inserted, size_t *offset)
{
    static char file[512];
    struct slice after = slice_of(marked);
    struct slice before = slice_cut(&after, '|');

    *inserted = slice_cut(&after, '|');
    *offset = before.length;
    snprintf(file, sizeof file, "%.*s%.*s", SLICE_ARGS(before), SLICE_ARGS(after));
    return file;
}

TEST(name_is_inserted_in_the_files_own_style)
{
    for (size_t i = 0; i < COUNT_OF(edited); i++) {
        struct policy_insertion insertion;
        struct slice wanted;
        size_t offset;
        const char *file = original(edited[i], &wanted, &offset);

        CHECK(!edit(slice_of(file), &insertion), slice_of(file));
        CHECK(slice_equals(wanted, insertion.text), slice_of(file));
        CHECK(wanted.length == 0 || insertion.offset == offset, slice_of(file));
    }
}

TEST(file_that_cannot_take_it_says_why)
{
    static const struct {
        struct slice file;
        const char *words;
    } rows[] = {
        {BYTES("network: {deny_domains: [new.test]}"), "would win"},
        {BYTES("network: {alow_domains: []}"), "mistakes"},
        {BYTES("hosts: &h [a.test]\nnetwork: {allow_domains: *h}"), "anchor"},
        {BYTES("network: {allow_domains: &h [a.test]}\nother: *h"), "anchor"},
        {BYTES("base: &b {allow_domains: [a.test]}\nnetwork:\n  <<: *b\n"), "merged"},
        {BYTES("sandbox: {use: x}"), "no network block"},
        {BYTES("\xff\xfen\0e\0t\0w\0o\0r\0k\0:\0"), "UTF-16"},
    };
    struct policy_insertion insertion;

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const char *fault = edit(rows[i].file, &insertion);
        CHECK(fault && strstr(fault, rows[i].words), rows[i].file);
    }
}

TEST(any_file_is_refused_or_gets_an_insertion_within_it)
{
    struct policy_insertion insertion;

    random_seed(5);
    for (int i = 0; i < 20000; i++) {
        const char *sample =
            original(edited[random_below(COUNT_OF(edited))], &(struct slice){0}, &(size_t){0});
        struct slice file = random_mutation(slice_of(sample));
        CHECK(edit(file, &insertion) || insertion.offset <= file.length, file);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(name_is_inserted_in_the_files_own_style),
        cmocka_unit_test(file_that_cannot_take_it_says_why),
        cmocka_unit_test(any_file_is_refused_or_gets_an_insertion_within_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

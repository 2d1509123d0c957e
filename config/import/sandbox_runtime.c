#include "config/import/sandbox_runtime.h"

static void read_list(struct config *config, const struct config_field *list, struct draft *draft,
                      void (*action)(struct draft *, struct draft_entry))
{
    struct slice text;

    for (const struct node *item = config_list(config, list); item; item = item->next) {
        if (config_text(config, &(struct config_field){"a domain", .value = item}, &text))
            action(draft, draft_entry_of(text, item->place));
    }
}

void sandbox_runtime_read(const struct node *root, struct draft *draft)
{
    enum {
        NETWORK,
        FILESYSTEM,
        TOP_COUNT
    };
    enum {
        ALLOWED,
        DENIED,
        LIST_COUNT
    };
    static const char *const top_names[TOP_COUNT + 1] = {"network", "filesystem"};
    static const char *const list_names[LIST_COUNT + 1] = {"allowedDomains", "deniedDomains"};
    static const char *const path_names[] = {"denyRead", "denyWrite", NULL};
    struct config config = draft_config(draft);
    struct config_field top[TOP_COUNT];
    struct config_field lists[LIST_COUNT];
    struct config_field paths[COUNT_OF(path_names) - 1];

    config_block(&config, &(struct config_field){"the file", .value = root}, top_names, top,
                 draft_note_unknown_key);
    config_block(&config, &top[NETWORK], list_names, lists, draft_note_unknown_key);
    config_block(&config, &top[FILESYSTEM], path_names, paths, draft_note_unknown_key);
    read_list(&config, &lists[DENIED], draft, draft_deny);
    read_list(&config, &lists[ALLOWED], draft, draft_allow);
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        for (const struct node *path = config_list(&config, &paths[i]); path; path = path->next)
            problems_add(&draft->notes, path->place,
                         "%s of %.*s is left out: a sandbox can read and write its whole workspace, so keep "
                         "the path out of it",
                         paths[i].name, EXCERPT(path->text));
    }
}

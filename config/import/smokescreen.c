#include "config/import/smokescreen.h"

enum {
    SERVICES,
    DEFAULT,
    GLOBAL_DENY,
    GLOBAL_ALLOW,
    VERSION,
    TOP_COUNT
};
enum {
    NAME,
    ACTION,
    DOMAINS,
    PROJECT,
    RULE_COUNT
};
static const char *const top_names[TOP_COUNT + 1] = {"services", "default", "global_deny_list",
                                                     "global_allow_list", "version"};
static const char *const rule_names[RULE_COUNT + 1] = {"name", "action", "allowed_domains", "project"};

/* An entry has no port here, so one with a colon is no name. */
static void read_list(struct config *config, const struct config_field *list, struct draft *draft,
                      void (*action)(struct draft *, struct draft_entry))
{
    struct slice text;

    for (const struct node *item = config_list(config, list); item; item = item->next) {
        if (config_text(config, &(struct config_field){"a domain", .value = item}, &text))
            action(draft, (struct draft_entry){text, 0, text, item->place});
    }
}

static void pass_over(struct config *config, const struct config_field *unknown_key, const char *const *names)
{
    (void)config;
    (void)unknown_key;
    (void)names;
}

static struct slice name_of(struct config *config, const struct node *service)
{
    struct config_field found[RULE_COUNT];
    struct slice name;

    config_block(config, &(struct config_field){"a service", .value = service}, rule_names, found, pass_over);
    return config_text(config, &found[NAME], &name) ? name : slice_of("");
}

/* The rules of all roles together would allow more than any one of them. */
static const struct node *choose_rule(struct config *config, const struct config_field *top,
                                      struct draft *draft)
{
    const struct node *first = config_list(config, &top[SERVICES]);
    const struct node *fallback =
        top[DEFAULT].value && top[DEFAULT].value->kind != NODE_NULL ? top[DEFAULT].value : NULL;
    const struct node *chosen = draft->role ? NULL : fallback;

    if (!draft->role && !fallback && first && !first->next)
        return first;
    for (const struct node *service = first; service; service = service->next) {
        struct slice name = name_of(config, service);

        if (!draft->role || !slice_equals(name, draft->role))
            problems_add(&draft->notes, service->place,
                         "the service %.*s is left out: a policy is for one role, which --role chooses",
                         EXCERPT(name));
        else if (chosen)
            problems_add(&draft->mistakes, service->place, "there are two services called %s: keep one",
                         draft->role);
        else
            chosen = service;
    }
    if (chosen && fallback && chosen != fallback)
        draft_leave_out(draft, slice_of("the default rule"), top[DEFAULT].key->place,
                        "it is for the roles without a service");
    if (!chosen && draft->role)
        problems_add(&draft->mistakes, (struct place){0}, "there is no service \"%s\" for --role",
                     draft->role);
    else if (!chosen && first)
        problems_add(&draft->mistakes, first->place,
                     "there are several services and no default: choose one, like --role %.*s",
                     EXCERPT(name_of(config, first)));
    else if (!chosen)
        problems_add(&draft->mistakes, (struct place){0},
                     "there is no service and no default, so nothing is allowed");
    return chosen;
}

void smokescreen_read(const struct node *root, struct draft *draft)
{
    static const char *const actions[] = {"enforce", "report", "open", NULL};
    struct config config = draft_config(draft);
    struct config_field top[TOP_COUNT];
    struct config_field rule[RULE_COUNT];

    config_block(&config, &(struct config_field){"the file", .value = root}, top_names, top,
                 draft_note_unknown_key);
    config_block(&config, &(struct config_field){"a rule", .value = choose_rule(&config, top, draft)},
                 rule_names, rule, draft_note_unknown_key);
    unsigned action = config_word(&config, &rule[ACTION], actions, 0);

    if (action > 0)
        problems_add(
            &draft->notes, rule[ACTION].key->place,
            "action: %s is left out, so unlisted names are refused. enforce: false would let them through",
            actions[action]);
    read_list(&config, &rule[DOMAINS], draft, draft_allow);
    read_list(&config, &top[GLOBAL_DENY], draft, draft_deny);
    read_list(&config, &top[GLOBAL_ALLOW], draft, draft_allow);
}

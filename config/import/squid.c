#include "config/import/squid.h"

#include "base/arena.h"
#include "config/block.h"
#include "config/import/squid_domain.h"
#include "config/import/squid_match.h"

/* What has become of an acl. */
struct use {
    const struct squid_acl *acl;
    struct squid_match match; /* for any type but dstdomain */
    unsigned allowed;         /* the kinds of request for which its names are allowed */
    bool is_denied;
};

struct walk {
    struct draft *draft;
    struct squid_conf conf;
    struct use *uses;  /* one for each acl */
    unsigned open;     /* the kinds of request that no earlier line may have denied */
    struct use *bound; /* after "deny !NAMES": nothing outside these is left to allow */
};

/* The terms of one line, all of which must hold. */
struct condition {
    struct squid_match match; /* of the terms that are not about names */
    struct slice doubt;       /* one of those that cannot be told */
    struct use *names;
    bool has_more_names;
    struct use *exceptions[SQUID_TERMS_MAX];
    size_t exception_count;
};

static bool is_domain_list(const struct squid_acl *acl)
{
    return acl && slice_equals(acl->type, "dstdomain");
}

static void add_term(struct walk *walk, struct condition *condition, struct slice term)
{
    bool is_negated = slice_starts_with(term, "!");
    struct slice name = slice_after(term, is_negated);
    const struct squid_acl *acl = squid_conf_find(&walk->conf, name);
    struct use *use = acl ? &walk->uses[acl - walk->conf.acls] : NULL;
    struct squid_match match = use ? use->match : SQUID_MATCH_UNKNOWN;

    if (is_domain_list(acl) && is_negated) {
        condition->exceptions[condition->exception_count++] = use;
        return;
    }
    if (is_domain_list(acl)) {
        condition->has_more_names |= condition->names && condition->names != use;
        condition->names = use;
        return;
    }
    if (!squid_match_built_in(name, &match) && walk->draft->role &&
        slice_equals_nocase(name, walk->draft->role))
        match = (struct squid_match){SQUID_BOTH, SQUID_BOTH};
    if (match.always != match.sometimes)
        condition->doubt = name;
    condition->match.always &= is_negated ? ~match.sometimes : match.always;
    condition->match.sometimes &= is_negated ? ~match.always : match.sometimes;
}

static bool is_a_file(struct squid_word value)
{
    return slice_span(value.text, "\"'") > 0 || slice_starts_with(value.text, "parameters(");
}

static void allow_names(struct draft *draft, const struct squid_acl *acl, uint16_t port)
{
    for (size_t i = 0; i < acl->values.count; i++) {
        struct squid_word value = acl->values.items[i];

        if (is_a_file(value))
            draft_leave_out(draft, value.text, value.place,
                            "other files are not read. Give that one to --from");
        else
            squid_domain_apply(draft, draft_allow,
                               (struct draft_entry){value.text, port, value.text, value.place});
    }
}

static void deny_names(struct draft *draft, struct use *use)
{
    for (size_t i = 0; i < use->acl->values.count && !use->is_denied; i++) {
        struct squid_word value = use->acl->values.items[i];

        if (is_a_file(value))
            problems_add(
                &draft->mistakes, value.place,
                "the denied names are in %.*s, and other files are not read: write them into this acl",
                EXCERPT(value.text));
        else
            squid_domain_apply(draft, draft_deny,
                               (struct draft_entry){value.text, 0, value.text, value.place});
    }
    use->is_denied = true;
}

static void follow_denial(struct walk *walk, const struct condition *condition, struct place place)
{
    struct draft *draft = walk->draft;
    bool is_certain = condition->match.always == SQUID_BOTH;

    if (condition->names) {
        deny_names(draft, condition->names);
        if (!is_certain || condition->has_more_names || condition->exception_count > 0)
            problems_add(&draft->notes, place,
                         "the names of %.*s are always denied, as a rule has no conditions",
                         EXCERPT(condition->names->acl->name.text));
    } else if (is_certain && condition->exception_count == 1 && !walk->bound) {
        walk->bound = condition->exceptions[0];
    } else {
        walk->open &= ~condition->match.sometimes;
        if (condition->doubt.length > 0 || condition->exception_count > 0)
            problems_add(&draft->notes, place,
                         "no rule can hold this denial, so it is taken to match every name");
    }
}

static void follow_permission(struct walk *walk, const struct condition *condition, struct place place)
{
    struct use *names = condition->names ? condition->names : walk->bound;
    unsigned kinds = condition->match.always & walk->open;
    const char *cause = NULL;

    if (!names)
        cause = "it allows names that it does not list";
    else if (condition->has_more_names || (walk->bound && names != walk->bound))
        cause = "it allows only the names that are in two lists";
    else if (condition->match.always == 0)
        cause = arena_format("it depends on %.*s. If that holds for the sandbox, name it with --role",
                             EXCERPT(condition->doubt));
    else if (kinds == 0)
        cause = "an earlier line may deny what it allows";
    if (cause) {
        draft_leave_out(walk->draft, slice_of("http_access allow"), place, cause);
        return;
    }
    for (size_t i = 0; i < condition->exception_count; i++)
        deny_names(walk->draft, condition->exceptions[i]);
    if (names->allowed != SQUID_BOTH && (names->allowed | kinds) == SQUID_BOTH)
        allow_names(walk->draft, names->acl, 0);
    names->allowed |= kinds;
}

static bool allows(struct squid_words rule)
{
    return slice_equals(rule.items[0].text, "http_access") && slice_equals(rule.items[1].text, "allow");
}

static void follow_rule(struct walk *walk, struct squid_words rule, bool comes_before_a_permission)
{
    struct condition condition = {{SQUID_BOTH, SQUID_BOTH}, slice_of("")};
    struct place place = rule.items[0].place;

    if (slice_equals(rule.items[0].text, "include")) {
        draft_leave_out(walk->draft, slice_of("include"), place,
                        "other files are not read, and might deny what comes after it. Put their lines here");
        walk->open = 0;
        return;
    }
    for (size_t i = 2; i < rule.count; i++)
        add_term(walk, &condition, rule.items[i].text);
    if (condition.match.sometimes == 0 && allows(rule))
        draft_leave_out(walk->draft, slice_of("http_access allow"), place,
                        "it is not about HTTPS on port 443 or HTTP on port 80");
    else if (allows(rule))
        follow_permission(walk, &condition, place);
    else if (condition.match.sometimes != 0 && comes_before_a_permission)
        follow_denial(walk, &condition, place);
}

static bool sounds_denied(struct slice name)
{
    const char *list = block_list_meant_by(name);

    return (list && strcmp(list, "deny_domains") == 0) || slice_equals_nocase(slice_first(name, 3), "bad") ||
           slice_equals_nocase(slice_first(name, 3), "ban");
}

/* Without http_access, only a lone list can be taken for the allowed names. */
static void allow_lone_list(struct walk *walk)
{
    const struct squid_acl *lone = walk->conf.acl_count == 1 ? walk->conf.acls : NULL;

    if (is_domain_list(lone) && !sounds_denied(lone->name.text))
        allow_names(walk->draft, lone, 0);
    else
        problems_add(
            &walk->draft->mistakes, (struct place){0},
            "nothing says which acl is allowed: add a line \"http_access allow NAME\" for each one that is");
}

static void follow_rules(struct walk *walk)
{
    size_t end = walk->conf.rule_count;

    while (end > 0 && !allows(walk->conf.rules[end - 1]))
        end--;
    if (end == 0)
        problems_add(&walk->draft->mistakes, (struct place){0},
                     "there is no \"http_access allow\", so the file lists no allowed names");
    for (size_t i = 0; i < walk->conf.rule_count; i++)
        follow_rule(walk, walk->conf.rules[i], i < end);
    for (const struct use *use = walk->uses; use < walk->uses + walk->conf.acl_count; use++) {
        if (use->allowed == SQUID_HTTP || use->allowed == SQUID_HTTPS)
            allow_names(walk->draft, use->acl, use->allowed == SQUID_HTTP ? PORT_HTTP : PORT_HTTPS);
        else if (is_domain_list(use->acl) && !use->allowed && !use->is_denied)
            draft_leave_out(walk->draft, use->acl->name.text, use->acl->name.place,
                            "no line that was converted allows its names");
    }
}

void squid_read(struct slice bytes, struct draft *draft)
{
    struct walk walk = {draft, squid_conf_read(bytes, draft), .open = SQUID_BOTH};

    if (draft->role && !squid_conf_find(&walk.conf, slice_of(draft->role)) &&
        strcmp(draft->role, "localhost") != 0)
        problems_add(&draft->mistakes, (struct place){0}, "there is no acl \"%s\" for --role", draft->role);
    if (draft->mistakes.count > 0)
        return;
    walk.uses = arena_alloc((walk.conf.acl_count + 1) * sizeof *walk.uses);
    for (size_t i = 0; i < walk.conf.acl_count; i++)
        walk.uses[i] = (struct use){&walk.conf.acls[i], squid_match_acl(&walk.conf.acls[i])};
    if (walk.conf.rule_count > 0)
        follow_rules(&walk);
    else
        allow_lone_list(&walk);
}

#include "config/import/draft_text.h"

#include <stdio.h>

/* A note quotes the source. In ASCII it cannot end its comment, as U+2028 and its like would. */
static void write_notes(FILE *to, const struct problems *notes)
{
    if (notes->count > 0)
        fputs("#\n# Not carried over as it was:\n", to);
    for (size_t i = 0; i < notes->count && i < PROBLEMS_KEPT; i++) {
        fprintf(to, "#   line %u: ", notes->kept[i].place.line);
        for (const char *byte = notes->kept[i].text; *byte; byte++)
            fprintf(to, *byte >= ' ' && *byte <= '~' ? "%c" : "\\x%02x", (unsigned char)*byte);
        fputc('\n', to);
    }
    if (notes->count > PROBLEMS_KEPT)
        fprintf(to, "#   and %zu more\n", notes->count - PROBLEMS_KEPT);
}

static void write_rules(FILE *to, const char *key, const struct ruleset *rules)
{
    fprintf(to, "  %s:%s\n", key, rules->count > 0 ? "" : " []");
    for (size_t i = 0; i < rules->count; i++)
        fprintf(to, "    - \"%s\"\n", rules->entries[i]->text);
}

static void write_services(FILE *to, const struct services *services)
{
    if (services->count > 0)
        fputs("\n  # These are allowed on one port only.\n  services:\n", to);
    for (size_t i = 0; i < services->count; i++) {
        const struct service *service = &services->items[i];

        fprintf(to, "    - {host: \"%s\", port: %u, protocol: %s}\n", service->host.text, service->port,
                service_protocol_words[service->protocol]);
    }
}

char *draft_text(const struct draft *draft, const char *origin)
{
    char *text = NULL;
    size_t length;
    FILE *to = open_memstream(&text, &length);

    if (!to)
        return NULL;
    fprintf(to, "# Postern's policy, made from %s. Check it with `postern check --config FILE`.\n", origin);
    write_notes(to, &draft->notes);
    fputs("version: 1\nnetwork:\n  # Exact names, or \"*.name\" for every name below one. Only ports 443 and "
          "80 are open.\n",
          to);
    write_rules(to, "allow_domains", &draft->policy.allow);
    fputs("\n  # These win over every rule and grant, and nobody is asked about them.\n", to);
    write_rules(to, "deny_domains", &draft->policy.deny);
    write_services(to, &draft->policy.services);
    fputs("\n  # For any other name: deny refuses it, and prompt asks a person.\n  approval: deny\n", to);
    bool has_failed = ferror(to);

    if (fclose(to) == 0 && !has_failed)
        return text;
    free(text);
    return NULL;
}

#include "config/import/squid_domain.h"

#include "base/arena.h"

void squid_domain_apply(struct draft *draft, void (*action)(struct draft *, struct draft_entry),
                        struct draft_entry entry)
{
    struct slice host = entry.host;

    /* A denial with a star is carried as it was meant, which can only deny more. */
    if (action == draft_allow && slice_has(host, '*')) {
        draft_leave_out(draft, entry.written, entry.place,
                        "a star matches nothing in Squid, whose wildcard is a leading dot");
        return;
    }
    if (action == draft_allow && !slice_has(host, '.') && !slice_has(host, ':')) {
        draft_leave_out(draft, entry.written, entry.place, "a public name has a dot");
        return;
    }
    if (slice_starts_with(host, ".")) {
        struct draft_entry itself = entry;

        itself.host = slice_after(host, 1);
        if (slice_has(itself.host, '.'))
            action(draft, itself);
        entry.host = slice_of(arena_format("*%.*s", SLICE_ARGS(host)));
    }
    action(draft, entry);
}

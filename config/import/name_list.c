#include "config/import/name_list.h"

#include "config/import/squid_domain.h"
#include "config/import/text_lines.h"

static void allow_url(struct draft *draft, struct slice text, const struct url *url, struct place place)
{
    struct draft_entry entry = draft_entry_of(url->authority, place);
    bool is_https = slice_equals_nocase(url->scheme, "https");
    uint16_t usual_port = is_https ? PORT_HTTPS : PORT_HTTP;

    if (slice_has(text, '@')) {
        draft_leave_out(draft, slice_of("a URL"), place, "it may hold a password");
    } else if (slice_span(url->rest, "/") < url->rest.length) {
        draft_leave_out(draft, text, place, "a rule would allow every path of its host");
    } else if ((!is_https && !slice_equals_nocase(url->scheme, "http")) ||
               (entry.port && entry.port != usual_port)) {
        draft_leave_out(draft, text, place, "another protocol or port needs a service of your own");
    } else {
        draft_allow(draft, (struct draft_entry){entry.host, usual_port, text, place});
    }
}

static void allow(struct draft *draft, struct slice text, bool is_for_squid, struct place place)
{
    struct url url;

    if (target_split_url(text, &url))
        allow_url(draft, text, &url, place);
    else if (is_for_squid && slice_span(text, ".*") > 0)
        squid_domain_apply(draft, draft_allow, draft_entry_of(text, place));
    else
        draft_allow(draft, draft_entry_of(text, place));
}

/* A heading, a line of a hosts file or a row like "name,blocked" does not ask for its words to be allowed. */
static bool has_only_names(struct slice line)
{
    struct hostname unused;
    size_t count = 0;
    bool has_address = false;

    for (struct slice entry; (entry = text_lines_entry(&line)).length > 0; count++) {
        if (!slice_has(entry, '.') && !slice_has(entry, ':'))
            return false;
        has_address |= hostname_parse(entry, &unused) == HOSTNAME_IP_LITERAL;
    }
    return count < 2 || !has_address;
}

static void read_exceptions(struct slice bytes, struct draft *draft)
{
    struct text_lines lines = text_lines_of(bytes);

    for (struct slice line; text_lines_next(&lines, &line);) {
        for (struct slice text; (text = text_lines_entry(&line)).length > 0;) {
            if (!slice_starts_with(text, "!"))
                continue;
            struct draft_entry entry = draft_entry_of(slice_after(text, 1), (struct place){lines.number, 1});

            if (slice_starts_with(entry.host, "."))
                squid_domain_apply(draft, draft_deny, entry);
            else
                draft_deny(draft, entry);
        }
    }
}

void name_list_read(struct slice bytes, bool is_for_squid, struct draft *draft)
{
    struct text_lines lines = text_lines_of(bytes);

    read_exceptions(bytes, draft);
    for (struct slice line; text_lines_next(&lines, &line);) {
        struct place place = {lines.number, 1};

        if (slice_starts_with(line, ";")) {
            draft_leave_out(draft, line, place, "a line that starts with a semicolon may be a comment");
            continue;
        }
        if (!has_only_names(line)) {
            draft_leave_out(draft, line, place, "the line has something other than names with a dot");
            continue;
        }
        for (struct slice text; (text = text_lines_entry(&line)).length > 0;) {
            if (!slice_starts_with(text, "!"))
                allow(draft, text, is_for_squid, place);
        }
    }
}

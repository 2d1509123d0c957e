#include "cli/policy_text.h"

#include <string.h>

#define REMARK_COLUMN 44

static void end_line(FILE *to, int column, const char *remark)
{
    if (remark)
        fprintf(to, "%*s  # %s", column < REMARK_COLUMN ? REMARK_COLUMN - column : 0, "", remark);
    fputc('\n', to);
}

/* A name with a dot and a letter in front is text to every YAML reader. "null" and "no" are not. */
static const char *quote_for(const char *text)
{
    return text[0] >= 'a' && text[0] <= 'z' && strchr(text, '.') ? "" : "\"";
}

void policy_text_rule(FILE *to, const char *rule, bool is_commented_out, const char *remark)
{
    end_line(
        to,
        fprintf(to, "    %s- %s%s%s", is_commented_out ? "# " : "", quote_for(rule), rule, quote_for(rule)),
        remark);
}

void policy_text_service(FILE *to, const char *margin, const struct service *service, const char *remark)
{
    const char *host = service->host.text;

    end_line(to, fprintf(to, "%s- host: %s%s%s", margin, quote_for(host), host, quote_for(host)), remark);
    fprintf(to, "%s  port: %u\n%s  protocol: %s\n", margin, service->port, margin,
            service_protocol_words[service->protocol]);
    if (service->is_literal || service->range_count == 0)
        return;
    fprintf(to, "%s  addresses: [", margin);
    for (size_t i = 0; i < service->range_count; i++)
        fprintf(to, "%s\"%s\"", i > 0 ? ", " : "", address_format_range(&service->ranges[i]).text);
    fputs("]\n", to);
}

void policy_text_request_host(FILE *to, const char *host, const char *remark)
{
    end_line(to, fprintf(to, "    - host: %s%s%s", quote_for(host), host, quote_for(host)), remark);
    fputs("      allow:\n", to);
}

void policy_text_request_rule(FILE *to, const char *rule, bool is_commented_out, const char *remark)
{
    const char *quote = strchr(rule, ' ') ? "\"" : "";

    end_line(to, fprintf(to, "        %s- %s%s%s", is_commented_out ? "# " : "", quote, rule, quote), remark);
}

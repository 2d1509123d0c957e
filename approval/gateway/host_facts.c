#include "approval/gateway/host_facts.h"

#include "base/json.h"

#include <idn2.h>
#include <libpsl.h>
#include <string.h>

static psl_ctx_t *suffixes;

void host_facts_load(void)
{
    if (!suffixes)
        suffixes = psl_latest(NULL);
}

const char *host_facts_domain(const char *host)
{
    const char *domain = psl_registrable_domain(suffixes, host);

    return domain ? domain : host;
}

/* Only text that is a valid name, and so has no control or direction characters. */
static json_t *unicode_form(const char *host)
{
    char *decoded = NULL;
    struct hostname again;
    bool is_valid = idn2_to_unicode_8z8z(host, &decoded, 0) == IDN2_OK && strcmp(decoded, host) != 0 &&
                    hostname_parse_unicode(slice_of(decoded), &again) == HOSTNAME_VALID &&
                    strcmp(again.text, host) == 0;
    json_t *form = is_valid ? json_string(decoded) : json_null();

    idn2_free(decoded);
    return form;
}

void host_facts_add(json_t *request)
{
    const char *host = json_text(request, "host");
    bool is_punycode = slice_starts_with(slice_of(host), "xn--") || strstr(host, ".xn--");

    json_object_set_new(request, "domain", json_string(host_facts_domain(host)));
    json_object_set_new(request, "punycode", json_boolean(is_punycode));
    json_object_set_new(request, "unicode_host", is_punycode ? unicode_form(host) : json_null());
}

void host_facts_release(void)
{
    psl_free(suffixes);
    suffixes = NULL;
}

#include "http/overrides.h"

#include "http/fields.h"

enum http_override http_override_by_field(struct slice name)
{
    static const char *const of_the_host[] = {"forwarded", "x-forwarded-host",     "x-forwarded-server",
                                              "x-host",    "x-http-host-override", "x-original-host"};
    static const char *const of_the_rest[] = {
        "x-envoy-original-path", "x-forwarded-method", "x-forwarded-path",       "x-forwarded-prefix",
        "x-forwarded-uri",       "x-http-method",      "x-http-method-override", "x-method-override",
        "x-original-method",     "x-original-uri",     "x-original-url",         "x-override-url",
        "x-rewrite-url"};

    for (size_t i = 0; i < COUNT_OF(of_the_host); i++) {
        if (http_field_may_be_taken_for(name, of_the_host[i]))
            return HTTP_OVERRIDES_HOST;
    }
    for (size_t i = 0; i < COUNT_OF(of_the_rest); i++) {
        if (http_field_may_be_taken_for(name, of_the_rest[i]))
            return HTTP_OVERRIDES_METHOD_OR_PATH;
    }
    return HTTP_OVERRIDES_NOTHING;
}

/* Those of Rails, Laravel and Express, of Google's APIs, and of Atlassian's and Spring's. */
bool http_override_is_in_query(struct slice target)
{
    static const char *const names[] = {"_method", "$httpmethod", "x-http-method-override"};
    struct slice query = target;

    slice_cut(&query, '?');
    while (query.length > 0) {
        struct slice parameter = slice_first(query, slice_span_until(query, "&;"));
        char name[32];

        query = slice_after(query, parameter.length + 1);
        if (!slice_percent_decode(slice_cut(&parameter, '='), name, sizeof name))
            continue;
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            if (http_field_may_be_taken_for(slice_of(name), names[i]))
                return true;
        }
    }
    return false;
}

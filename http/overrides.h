/* The headers and parameters by which servers let a request act as another method, path or host. */
#pragma once

#include "base/slice.h"

enum http_override {
    HTTP_OVERRIDES_NOTHING,
    HTTP_OVERRIDES_METHOD_OR_PATH,
    HTTP_OVERRIDES_HOST,
};

enum http_override http_override_by_field(struct slice name);

/* `target` is a path with its query. */
bool http_override_is_in_query(struct slice target);

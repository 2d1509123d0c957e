/* Header fields in a form that belongs to no version of HTTP: each name and each value, with a NUL after it.
 */
#pragma once

#include "http/head.h"

/* Neither part may hold a NUL. */
void http_fields_add(struct writer *fields, struct slice name, struct slice value);

/* Adds the head's end-to-end fields. */
void http_fields_add_head(struct writer *fields, const struct http_head *head);

/* Takes the first field off a list that is not empty. Its name and value are C strings too. */
struct http_field http_fields_next(struct slice *fields);

/* How many fields have this name; `value` gets the last one's. */
size_t http_fields_find(struct slice fields, const char *name, struct slice *value);

/* Whether HTTP/1 can carry it: RFC 9110, sections 5.1 and 5.5. */
bool http_field_is_valid(struct http_field field);

/* Equality for a server that makes variables of headers, and so takes an underscore for a hyphen. */
bool http_field_may_be_taken_for(struct slice name, const char *lower_case);

/* As lines of HTTP/1. */
void http_fields_write(struct slice fields, struct writer *writer);
void http_field_write(struct http_field field, struct writer *writer);

/* Turns libyaml's errors into messages with a place, a cause and a cure. */
#pragma once

#include "policy/problems.h"

#include <yaml.h>

struct place syntax_error_place(yaml_mark_t mark);

/* Whether the parser stopped at a "*" that starts no alias, as an unquoted wildcard does. */
bool syntax_error_is_bad_alias(const yaml_parser_t *parser);

/* `bytes` is the parser's input. */
void syntax_error_report(const yaml_parser_t *parser, struct slice bytes, struct problems *problems);

/* Where a stream's connection to its origin may go: the addresses, and the upstream proxy. */
#pragma once

#include "proxy/core/stream.h"

/* Fills one of `checked` for each answer. One bad address refuses the name, even beside good ones. */
MUST_USE struct refusal route_check_addresses(struct stream *stream, struct address_list answers,
                                              struct checked_address *checked, struct evidence *evidence);

/* Whether the address that it has reached is still one that it may. `checked` gets it, if it has one. */
MUST_USE struct refusal route_check_again(struct stream *stream, struct checked_address *checked);

bool route_is_for_upstream(const struct stream *stream);
bool route_upstream_resolves(const struct stream *stream);

/* Finds the allowed name that a requested one could be mistaken for. */
#pragma once

#include <jansson.h>

/*
 * `hosts` and `rules` are arrays of strings. Returns an object that has a rule for each host that resembles
 * one. Its time grows with the product of their sizes.
 */
json_t *look_alikes_find(const json_t *hosts, const json_t *rules);

/* One value of Squid's dstdomain: ".name" is the name and all below it, and any other is exact. */
#pragma once

#include "config/import/draft.h"

/* `action` is draft_allow or draft_deny. */
void squid_domain_apply(struct draft *draft, void (*action)(struct draft *, struct draft_entry),
                        struct draft_entry entry);

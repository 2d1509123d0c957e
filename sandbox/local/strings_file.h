/* Two lists of strings in a file in memory, which travels as a descriptor. init/protocol.h has its form. */
#pragma once

#include "base/string_list.h"

/* None of `first` may be empty. -1 with errno set. */
int strings_file_make(struct string_list first, struct string_list second);

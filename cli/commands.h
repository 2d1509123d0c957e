/* The commands of `postern`. Each gets its own name as argv[0], and returns the exit status. */
#pragma once

int command_check(int argc, char **argv);
int command_proxy(int argc, char **argv);

/* Each takes its own name as argv[0], and returns the exit status. main prints what it has left in the error.
 */
#pragma once

#include "base/error.h"
#include "base/exit_status.h"

int command_agent(int argc, char **argv, struct error *error);
int command_approvals(int argc, char **argv, struct error *error);
int command_approve(int argc, char **argv, struct error *error);
int command_audit(int argc, char **argv, struct error *error);
int command_check(int argc, char **argv, struct error *error);
int command_connect(int argc, char **argv, struct error *error);
int command_demo(int argc, char **argv, struct error *error);
int command_deny(int argc, char **argv, struct error *error);
int command_doctor(int argc, char **argv, struct error *error);
int command_down(int argc, char **argv, struct error *error);
int command_exec(int argc, char **argv, struct error *error);
int command_gateway(int argc, char **argv, struct error *error);
int command_gc(int argc, char **argv, struct error *error);
int command_grants(int argc, char **argv, struct error *error);
int command_image(int argc, char **argv, struct error *error);
int command_init(int argc, char **argv, struct error *error);
int command_inject(int argc, char **argv, struct error *error);
int command_list(int argc, char **argv, struct error *error);
int command_login(int argc, char **argv, struct error *error);
int command_logs(int argc, char **argv, struct error *error);
int command_ls(int argc, char **argv, struct error *error);
int command_mcp(int argc, char **argv, struct error *error);
int command_proxy(int argc, char **argv, struct error *error);
int command_read(int argc, char **argv, struct error *error);
int command_reload(int argc, char **argv, struct error *error);
int command_resume(int argc, char **argv, struct error *error);
int command_revoke(int argc, char **argv, struct error *error);
int command_run(int argc, char **argv, struct error *error);
int command_token(int argc, char **argv, struct error *error);
int command_up(int argc, char **argv, struct error *error);
int command_user(int argc, char **argv, struct error *error);
int command_webhook(int argc, char **argv, struct error *error);
int command_write(int argc, char **argv, struct error *error);

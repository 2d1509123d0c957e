"""An operator's git checkout, with the same scripts on the host and in a sandbox."""

from lab.peers import eventually

IDENTITY = "[user]\n\tname = Lab Operator\n\temail = operator@lab.test\n[init]\n\tdefaultBranch = main\n"
FAILS = 'fails() { if "$@"; then echo "it worked: $*" >&2; exit 99; fi; }\n'  # `set -e` passes over a "!"
FIRST_COMMIT = "mkdir src && echo one >src/file && echo top >top && git add . && git commit -qm first"


class Checkout:
    """`flags` give a sandbox this machine's git."""

    def __init__(self, operator, flags):
        self.operator, self.flags = operator, flags
        self.folder = operator.project
        self.trap = operator.folder / "trap"  # only a program that ran on the host can make it
        operator.write(operator.home / ".gitconfig", IDENTITY)

    def host(self, script):
        return self.operator.shell(script).strip()

    def run(self, script, *flags, cwd=".", **options):
        return self.operator("run", *self.flags, *flags, "--", "sh", "-ec", FAILS + script, cwd=self.folder / cwd,
                             **options)

    def up(self, *flags):
        return self.operator.up("box", "--workspace", ".", *self.flags, *flags)

    def inside(self, script, **options):
        return self.operator("exec", "box", "--", "sh", "-ec", FAILS + script, **options).stdout.strip()

    def await_host(self, script, wanted):
        eventually(lambda: self.host(f"{script} 2>&1 || true") == wanted)

    def use_on_host(self):
        """What a person does next. Returns whether that ran a program of the sandbox's."""
        self.host("""for command in status diff log 'commit --allow-empty -m next' 'checkout -b next' 'fetch --all' \\
                             'submodule status' 'submodule update' stash gc 'worktree list' 'rebase --continue'; do
                         git $command || true
                     done""")
        return self.trap.exists()

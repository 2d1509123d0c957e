# Turns a --help text into roff. It takes the variables name, summary and version.

function escaped(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    while (sub(/`/, "\\fB", text))
        sub(/`/, "\\fR", text)
    return "\\&" text
}

function section(title) {
    if (title != current)
        print (current == "EXAMPLES" ? ".fi\n" : "") heading " " title (title == "EXAMPLES" ? "\n.nf" : "")
    current = title
}

BEGIN {
    heading = ".SH"
    printf ".TH %s 1 \"\" \"%s\"\n.ad l\n.nh\n", toupper(name), version
    section("NAME")
    print escaped(name) " \\- " escaped(summary)
}

# A second text follows, whose sections go below this one.
sub(/^Also: /, "") { section($0); heading = ".SS"; next }

sub(/^Usage: /, "") { section("SYNOPSIS") }
sub(/^Exit status: /, "") { section("EXIT STATUS") }
/^Commands:$/ { section("COMMANDS"); next }
/^Examples:$/ { section("EXAMPLES"); next }
/^[A-Z][a-z ]*:$/ { section("OPTIONS"); print ".SS " substr($0, 1, length($0) - 1); next }

/^$/ {
    if (current == "SYNOPSIS")
        section("DESCRIPTION")
    else
        print ".PP"
    next
}

current == "EXAMPLES" { print escaped($0); next }

# A flag or a command, and after two spaces what it does.
/^  [^ ]/ {
    if (/^  -/)
        section("OPTIONS")
    $0 = substr($0, 3)
    gap = match($0, /  +/) ? RSTART : length($0) + 1
    print ".TP\n.B " escaped(substr($0, 1, gap - 1))
    $0 = substr($0, gap)
}

{
    sub(/^ +/, "")
    if ($0 != "")
        print escaped($0)
}

END {
    heading = ".SH"
    section("SEE ALSO")
    print (name == "postern" ? ".BR postern\\-run (1)" : ".BR postern (1),")
    print (name == "postern" ? "and a page for each other command, " : "") "and the manual in share/doc/postern."
}

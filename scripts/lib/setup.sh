# shellcheck shell=bash
# What the scripts share: installing packages, and building. Progress goes to standard error.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

# A need is a Debian package. "command=package" is met by that command too, wherever it came from.
policy_needs=(cc=gcc make=make cmake=cmake pkg-config=pkg-config libc6-dev libyaml-dev libidn2-dev libunistring-dev
    libssl-dev libjansson-dev)
# shellcheck disable=SC2034
build_needs=("${policy_needs[@]}" libuv1-dev libc-ares-dev libseccomp-dev libsqlite3-dev libpsl-dev libnghttp2-dev
    zlib1g-dev libzstd-dev bwrap=bubblewrap)
# shellcheck disable=SC2034
package_needs=(dpkg-shlibdeps=dpkg-dev file=file)

# The distribution's Python, which has its packages, even where another comes first on PATH.
# shellcheck disable=SC2034
python=$(PATH=/usr/bin:$PATH command -v python3 || echo /usr/bin/python3)

# Prints the comment at the top of the running script.
show_usage() {
    sed -n '1d; /^# /!q; s/^# //p' "$0"
    exit
}

say() {
    printf 'postern: %s\n' "$*" >&2
}

die() {
    say "$*"
    exit 125
}

has() {
    command -v "$1" >/dev/null
}

is_debian_family() {
    has apt-get && has dpkg-query
}

is_met() {
    if [[ $1 == *=* ]]; then
        PATH=$PATH:/usr/sbin:/sbin has "${1%%=*}"
    else
        [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null) =~ (^|$'\n')installed ]]
    fi
}

apt_knows() {
    [[ $(apt-cache show --no-all-versions "$1" 2>/dev/null) == *Filename:* ]]
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif has sudo; then
        sudo "$@"
    else
        die "this needs root, and there is no sudo. As root, run: $*"
    fi
}

# Shows a command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1 </dev/null) && return
    printf '%s\n' "$output" >&2
    return 1
}

update_package_lists() {
    [[ -n ${lists_are_fresh-} ]] && return
    say "updating the package lists$( ((EUID == 0)) || echo ', with sudo')"
    # One broken source of the user's need not stop us: what is missing fails by name later.
    quietly as_root apt-get update || true
    lists_are_fresh=yes
}

install_missing() {
    local need missing=()
    if ! is_debian_family; then
        say "this is not Debian or Ubuntu, so nothing is installed for you. It needs your system's equivalents of:"
        printf '    %s\n' "${@##*=}" >&2
        return
    fi
    for need; do
        is_met "$need" || missing+=("${need##*=}")
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)) && ! has sudo; then
        die "packages are missing, and there is no sudo. As root, run: apt-get install ${missing[*]}"
    fi
    say "installing ${missing[*]}"
    update_package_lists
    quietly as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${missing[@]}" ||
        die "could not install ${missing[*]}"
}

# Debian 13 has llhttp as a library. Before it, CMake unpacks the sources, and needs only the package lists.
provide_llhttp() {
    if pkg-config --exists libllhttp 2>/dev/null ||
        [[ -e /usr/share/llhttp/llhttp.c || -e $root/build/packages/llhttp/usr/share/llhttp/llhttp.c ]]; then
        return
    fi
    if ! is_debian_family; then
        printf '    %s\n' libllhttp-dev >&2
        return
    fi
    apt_knows libllhttp-dev || apt_knows node-llhttp || update_package_lists
    if apt_knows libllhttp-dev; then
        install_missing libllhttp-dev
    else
        unpack "$root/build/packages/llhttp" node-llhttp
    fi
}

# Stale package lists name files that the mirror no longer has.
unpack() {
    "$root/scripts/unpack" "$@" && return
    update_package_lists
    "$root/scripts/unpack" "$@" || die "could not download ${*:2}"
}

# unpack_with_libraries FOLDER PACKAGE... also unpacks the libraries that they need and this machine lacks.
unpack_with_libraries() {
    local libraries
    apt_knows "$2" || update_package_lists
    mapfile -t libraries < <(apt-get install --simulate --no-install-recommends "${@:2}" |
        awk '$1 == "Inst" && $2 ~ /^lib/ && $2 !~ /-perl$/ && $3 !~ /^\[/ { print $2 }')
    unpack "$@" "${libraries[@]}"
}

# install_from_npm FOLDER PACKAGE@VERSION...
install_from_npm() {
    [[ $(cat "$1/installed" 2>/dev/null) != "${*:2}" ]] || return 0
    say "installing ${*:2} in $1"
    quietly npm install --prefix "$1" --ignore-scripts --no-audit --no-fund "${@:2}" || die "could not install ${*:2}"
    echo "${*:2}" >"$1/installed"
}

# install_from_conda FOLDER [OPTION]... PACKAGE...
install_from_conda() {
    [[ $(cat "$1/installed" 2>/dev/null) != "${*:2}" ]] || return 0
    has micromamba || die "micromamba is missing, which installs ${*:2} from conda-forge"
    say "installing ${*:2} in $1"
    rm -rf "$1"
    quietly micromamba create --yes --prefix "$1" --override-channels --channel conda-forge "${@:2}" ||
        die "could not install ${*:2}"
    echo "${*:2}" >"$1/installed"
}

# shellcheck disable=SC2034
debian_keyring=/usr/share/keyrings/debian-archive-keyring.gpg

# The mirror that this machine installs Debian from, if it has one.
debian_mirror() {
    # shellcheck disable=SC2016
    apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p
}

# with_suite SUITE[:ARCHITECTURE] COMMAND... runs COMMAND with apt set to that release of Debian, and nothing installed.
with_suite() {
    local suite=${1%:*} architecture=${1#*:} state mirror status=0
    [[ $1 == *:* ]] || architecture=$(dpkg --print-architecture)
    mirror=$(debian_mirror)
    [[ -n $mirror ]] || die "packages of $1 come from a Debian mirror, and this machine's apt has none"
    state=$(mktemp -d)
    mkdir -p "$state/lists/partial" "$state/none"
    echo "deb [signed-by=$debian_keyring] $mirror $suite main" >"$state/sources.list"
    cat >"$state/apt.conf" <<END
Dir::Etc::sourcelist "$state/sources.list"; Dir::Etc::sourceparts "$state/none";
Dir::State::lists "$state/lists"; Dir::State::status "/dev/null"; Dir::Cache "$state";
APT::Architecture "$architecture"; APT::Architectures { "$architecture"; };
END
    APT_CONFIG=$state/apt.conf quietly apt-get update && APT_CONFIG=$state/apt.conf "${@:2}" || status=$?
    rm -rf "$state"
    return $status
}

# unpack_from SUITE[:ARCHITECTURE] FOLDER PACKAGE... does nothing if FOLDER is there.
unpack_from() {
    [[ -d $2 ]] || with_suite "$1" "$root/scripts/unpack" "${@:2}" || die "could not download ${*:3}"
}

library_path() {
    local triplet
    triplet=$(cc -print-multiarch)
    echo "$1/usr/lib/$triplet:$1/lib/$triplet:$1/usr/lib"
}

# build NAME [CMAKE OPTION]... builds in build/NAME. $only may list the targets that are wanted.
build() {
    local folder=$root/build/$1
    shift
    mkdir -p "$folder" || die "cannot write to $root/build"
    (
        flock 9
        if [[ ! -e $folder/Makefile ]]; then
            say "building in ${folder#"$PWD"/}"
            quietly cmake -S "$root" -B "$folder" -G "Unix Makefiles" "$@" || exit
        fi
        # An older Makefile would refuse a target that is new, before it has renewed itself.
        quietly cmake --build "$folder" --target cmake_check_build_system || exit
        read -ra wanted_targets <<<"${only:-all}"
        quietly cmake --build "$folder" --parallel "$(nproc)" --target "${wanted_targets[@]}"
    ) 9>"$folder/.lock" || die "the build failed"
}

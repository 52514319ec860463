#!/usr/bin/env bash
# Runs clang-tidy on those of the named sources that build/ compiles. scripts/lint.sh calls it.
#
# Most of clang-tidy's time goes into system headers, so sources with the same flags are joined into
# one file. That file is only a sieve: a source that has a diagnostic there is checked again alone.
source "$(dirname "$0")/common.sh"

work=$(mktemp -d "$PWD/build/tidy.XXXXXX")
trap 'rm -rf "$work"' EXIT

# Prints "SOURCE<tab>FLAGS" for each named source. Clang stops at GCC's flags for complex arithmetic.
flags_of_sources() {
  sed -n 's/^  "command": "[^ ]* \(.*\) -o [^ ]* -c \(.*\.cpp\)",$/\2\t\1/p' \
    build/compile_commands.json |
    sed -e "s#^$PWD/##" -e 's/ -fcx-[a-z-]*//g' -e 's/\\\(.\)/\1/g' |
    awk -F '\t' 'NR == FNR { named[$0]; next } $1 in named && !seen[$1]++' <(printf '%s\n' "$@") -
}

# Prints what a source declares for itself alone, which no other source of its unit may declare.
private_names() {
  awk '/^namespace \{/ { inside = 1; next }
       /^\}  \/\/ namespace$/ { inside = 0 }
       (inside || /^int main/) && /^[A-Za-z[]/ && !/^(template|TEST|TYPED_TEST|INSTANTIATE)/ {
         sub(/ *([({=;]| : | final).*/, ""); sub(/.*[^A-Za-z0-9_]/, ""); print
       }' "$1" | sort -u
}

# A macro that steers the includes would come too late in a joined file. An alias or a
# using-declaration could be taken as used there, because another source uses what it names.
must_stay_alone() {
  awk '/^#define/ { macro = 1 }
       macro && /^#include/ || /^ *(using [a-z_:]+::[A-Za-z_]+;|namespace [a-z_]+ =)/ { found = 1 }
       END { exit !found }' "$1"
}

# Puts each source into the first unit of its layer and flags that has room, and none of its names.
make_units() {
  local source flags kind unit number
  while IFS=$'\t' read -r source flags; do
    kind=${source%%/*}
    if must_stay_alone "$source"; then kind=$source; fi
    kind=$(cksum <<< "$kind $flags" | tr ' ' -)
    for ((number = 0; ; ++number)); do
      unit=$work/$kind-$number
      [[ -e $unit.sources ]] || break
      (($(wc -l < "$unit.sources") < 24)) || continue
      grep -qxFf "$unit.names" <(private_names "$source") || break
    done
    echo "$source" >> "$unit.sources"
    private_names "$source" >> "$unit.names"
    echo "$flags" > "$unit.flags"
  done
}

# tidy UNIT FILE
tidy() {
  local flags
  eval "flags=($(< "$1.flags"))"
  clang-tidy --quiet --config-file .clang-tidy "$2" -- "${flags[@]}" -Wno-unknown-warning-option \
    -Wno-ignored-optimization-argument 2>&1 | sed '/^[0-9]* warnings\? generated\.$/d'
}

# The last #undef makes the check for repeated includes start afresh.
join_sources() {
  local source
  for source in "$@"; do
    echo "// source $source"
    cat "$source"
    sed -n 's/^#define \([A-Za-z0-9_]*\).*/#undef \1/p' "$source"
    echo "#undef END_OF_SOURCE"
  done
}

# sources_with KIND UNIT: prints the sources in which the log has a line of that kind.
sources_with() {
  awk -F : -v kind=" $1" -v joined="$2.cpp" '
    NR == FNR { if ($1 == joined && $4 == kind) marked[$2]; next }
    sub(/^\/\/ source /, "") { source = $0 }
    FNR in marked { print source }' "$2.log" "$2.cpp" | uniq | grep .
}

check_unit() {
  local unit=$1 joined alone=() source status=0
  mapfile -t joined < "$unit.sources"
  while ((${#joined[@]} > 1)); do
    join_sources "${joined[@]}" > "$unit.cpp"
    if tidy "$unit" "$unit.cpp" > "$unit.log"; then
      joined=()
      break
    fi
    # An error in a header is put down to the sources that its notes name, or else to all.
    { sources_with error "$unit" || sources_with note "$unit" || printf '%s\n' "${joined[@]}"; } \
      > "$unit.suspects"
    echo "Checking alone: $(xargs < "$unit.suspects")"
    mapfile -t -O "${#alone[@]}" alone < "$unit.suspects"
    mapfile -t joined < <(printf '%s\n' "${joined[@]}" | grep -vxFf "$unit.suspects")
  done
  for source in "${alone[@]}" "${joined[@]}"; do
    tidy "$unit" "$PWD/$source" || status=1
  done
  return $status
}

flags_of_sources "$@" | make_units
export -f tidy join_sources sources_with check_unit
# The longest lists go first, so that the cores end together.
find "$work" -name '*.sources' -printf '%s %p\n' | sort -rn | sed 's/^[0-9]* //; s/\.sources$//' |
  xargs -r -d '\n' -n 1 -P "$cores" bash -o pipefail -c 'check_unit "$1"' bash

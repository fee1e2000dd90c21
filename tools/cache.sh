# Shared by the set-up scripts: a cache outside the checkout, filled once per recipe.

# A fill that fails must stop its script, also inside $(...), or it would be stamped as whole.
shopt -s inherit_errexit

cache_root=${STEPTAPE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/steptape}

# cached DIR RECIPE FILL: runs `FILL DIR` unless DIR was already made from RECIPE; prints DIR.
# The stamp is written last, so an interrupted fill is redone.
cached() {
    local dir=$1 recipe=$2 fill=$3
    mkdir -p "$(dirname "$dir")"
    (
        flock 9
        if [[ ! -f $dir/.recipe || $(<"$dir/.recipe") != "$recipe" ]]; then
            echo "creating $dir" >&2
            rm -rf "$dir"
            "$fill" "$dir" >&2
            printf '%s' "$recipe" >"$dir/.recipe"
        fi
    ) 9>"$dir.lock"
    echo "$dir"
}

# pip_options_for PROCESSOR: prints what makes pip take that processor's wheels, if it is not ours.
pip_options_for() {
    [[ $1 == "$(uname -m)" ]] ||
        echo --only-binary=:all: --platform=manylinux{2014,_2_{17..36}}_"$1"
}

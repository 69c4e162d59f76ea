# Fetches Debian's packages without installing them, or changing apt's own state.

# private_apt FOLDER TYPE ARCHITECTURE ARGUMENT...: apt-get, in FOLDER, over this
# machine's Debian archives. TYPE is deb or deb-src.
private_apt() (
  mkdir -p "$1/lists/partial"
  cd "$1"
  apt-get indextargets --format "$2 \$(REPO_URI) \$(RELEASE) \$(COMPONENT)" \
    "Origin: Debian" "Component: main" | sort -u >sources.list
  local options=(-qq -o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts=-
    -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD" -o APT::Sandbox::User="$(id -un)"
    -o Dir::State::Status=/dev/null -o APT::Architecture="$3" -o APT::Architectures="$3")
  apt-get "${options[@]}" update
  apt-get "${options[@]}" "${@:4}"
)

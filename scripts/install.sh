# shellcheck shell=bash
# Installs what the scripts beside it need. A copy of each list, made once its install has succeeded, tells whether
# the list has changed since.

install_python() {
  local venv=.interop/$1 list=$2
  if [[ -x $venv/bin/python ]] && cmp -s "$list" "$venv/installed"; then return; fi
  [[ -x $venv/bin/python ]] || python3 -m venv "$venv"
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --requirement "$list"
  cp "$list" "$venv/installed"
}

install_node() {
  local folder=$1 lists=("$2/package.json" "$2/package-lock.json") stamp=$1/node_modules/.installed
  if cat "${lists[@]}" | cmp -s - "$stamp"; then return; fi
  mkdir -p "$folder"
  cp "${lists[@]}" "$folder/"
  (cd "$folder" && npm install --ignore-scripts --no-audit --no-fund --loglevel=error)
  # The one install script that is needed: it fetches this platform's build of Node.
  if [[ -d $folder/node_modules/node ]]; then (cd "$folder" && npm rebuild node --loglevel=error); fi
  cat "${lists[@]}" >"$stamp"
}

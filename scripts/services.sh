# shellcheck shell=bash
# Sourced by the other scripts: finds the real services, and installs pinned versions of missing ones.

cache=${OCC_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/occ}
# Under root, PostgreSQL runs as nobody, who cannot enter root's home.
if [[ -z ${OCC_CACHE:-} && $EUID == 0 ]]; then cache=/var/cache/occ; fi

if [[ -n ${KUBEBUILDER_ASSETS:-} ]]; then PATH=$KUBEBUILDER_ASSETS:$PATH; fi

has() {
  local program
  for program; do command -v "$program" >/dev/null || return 1; done
}

# provide "PROGRAM..." PACKAGE...: puts the programs on PATH, from conda-forge if they are not there yet.
provide() {
  local programs prefix installer
  read -ra programs <<<"$1"
  shift
  has "${programs[@]}" && return
  prefix=$cache/${1//=/-}
  if [[ ! -e $prefix/ready ]]; then
    installer=$(type -P micromamba mamba conda | head -n 1) || true
    [[ -n $installer ]] || return 1
    echo "Installing $* into $prefix" >&2
    rm -rf "$prefix"
    "$installer" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2 || return 1
    touch "$prefix/ready"
  fi
  PATH=$prefix/bin:$PATH
  has "${programs[@]}"
}

kubernetes_packages=(kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16)
provide_api_server() { provide "etcd kube-apiserver kubectl" "${kubernetes_packages[@]}"; }
provide_controllers() { provide kube-controller-manager "${kubernetes_packages[@]}"; }
provide_postgres() { provide "postgres initdb psql pg_isready" postgresql=18.6; }
provide_helm() { provide helm kubernetes-helm=4.2.0; }

# virtualenv REQUIREMENTS...: prints the folder of a Python environment that has them.
virtualenv() {
  local folder file arguments=()
  folder=$cache/python-$(cat "$@" | cksum | cut -d ' ' -f 1)
  for file; do arguments+=(--requirement "$file"); done
  if [[ ! -e $folder/ready ]]; then
    python3 -m venv --clear "$folder" >&2 || return 1
    "$folder/bin/pip" install --quiet --disable-pip-version-check "${arguments[@]}" >&2 || return 1
    touch "$folder/ready"
  fi
  echo "$folder"
}

provide_python() {
  local folder
  [[ -n ${OCC_PYTHON:-} ]] && return
  folder=$(virtualenv testkit/requirements.txt) && export OCC_PYTHON=$folder/bin/python
}

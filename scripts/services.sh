# shellcheck shell=bash
# Sourced by the other scripts: finds the real services, and installs pinned versions of missing ones.

cache=${OCC_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/occ}
# Under root, PostgreSQL runs as nobody, who cannot enter root's home.
if [[ -z ${OCC_CACHE:-} && $EUID == 0 ]]; then cache=/var/cache/occ; fi

if [[ -n ${KUBEBUILDER_ASSETS:-} ]]; then PATH=$KUBEBUILDER_ASSETS:$PATH; fi
PATH=$PATH:/usr/sbin

has() {
  local program
  for program; do command -v "$program" >/dev/null || return 1; done
}

# conda_create PREFIX PACKAGE...: makes a new environment from conda-forge.
conda_create() {
  local prefix=$1 installer
  shift
  installer=$(type -P micromamba mamba conda | head -n 1) || true
  [[ -n $installer ]] || return 1
  echo "Installing $* into $prefix" >&2
  rm -rf "$prefix"
  "$installer" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
}

# provide "PROGRAM..." PACKAGE...: puts the programs on PATH, from conda-forge if they are not there yet.
provide() {
  local programs prefix
  read -ra programs <<<"$1"
  shift
  has "${programs[@]}" && return
  prefix=$cache/${1//=/-}
  if [[ ! -e $prefix/ready ]]; then
    conda_create "$prefix" "$@" || return 1
    touch "$prefix/ready"
  fi
  PATH=$prefix/bin:$PATH
  has "${programs[@]}"
}

# provide_from_system "PROGRAM..." PACKAGE...: installs Debian packages if a program is missing. That changes the
# machine, so it happens only in CI or when asked.
provide_from_system() {
  local programs
  read -ra programs <<<"$1"
  shift
  has "${programs[@]}" && return
  [[ ${CI:-} == true || ${OCC_INSTALL_SYSTEM_PACKAGES:-} == true ]] && has apt-get || return 1
  echo "Installing the system packages $*" >&2
  apt-get update -qq >&2 || return 1
  DEBIAN_FRONTEND=noninteractive apt-get install --yes -qq --no-install-recommends "$@" >&2 || return 1
  has "${programs[@]}"
}

kubernetes_packages=(kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16)
provide_api_server() { provide "etcd kube-apiserver kubectl" "${kubernetes_packages[@]}"; }
provide_controllers() { provide kube-controller-manager "${kubernetes_packages[@]}"; }
provide_postgres() { provide "postgres initdb psql pg_isready" postgresql=18.6; }

# Sets OCC_RABBITMQ to an installation of RabbitMQ 4. It stays off PATH, where the OpenStack tests look for Debian's.
provide_rabbitmq() {
  local prefix=$cache/rabbitmq-server-4.2.5
  if [[ ! -e $prefix/ready ]]; then
    conda_create "$prefix" rabbitmq-server=4.2.5 || return 1
    touch "$prefix/ready"
  fi
  export OCC_RABBITMQ=$prefix
}

provide_nginx() { provide nginx nginx=1.29.7; }

provide_helm() { provide helm kubernetes-helm=4.2.0; }

# These are judges of formats, and their packages bring the stock configuration files.
provide_debian() {
  provide_postgres || return 1
  provide_from_system "mariadbd redis-server pg_createcluster dash" mariadb-server redis-server postgresql dash || return 1
  [[ -r /etc/redis/redis.conf && -d /etc/postgresql ]]
}

# unpack_debian FOLDER PACKAGE...: unpacks Debian packages without installing them, and so without starting their services.
unpack_debian() {
  local folder=$1 packages=("${@:2}")
  if [[ ! -e $folder/ready ]]; then
    echo "Unpacking ${packages[*]} into $folder" >&2
    rm -rf "$folder"
    mkdir -p "$folder/lists/partial"
    (
      cd "$folder" || exit 1
      apt_options=(-qq -o "Dir::State::Lists=$folder/lists" -o APT::Sandbox::User=root)
      apt-get "${apt_options[@]}" update || exit 1
      apt-get "${apt_options[@]}" download "${packages[@]}" || exit 1
      for package in *.deb; do dpkg-deb --extract "$package" . || exit 1; done
      rm -r lists ./*.deb
    ) >&2 || return 1
    touch "$folder/ready"
  fi
}

# conda-forge's Prometheus lacks promtool.
provide_promtool() {
  has promtool && return
  has apt-get && unpack_debian "$cache/prometheus" prometheus || return 1
  PATH=$PATH:$cache/prometheus/usr/bin
}

# The node's container runtime and network come from Debian's packages, which are unpacked into the cache and not installed.
provide_node() {
  local folder packages=(containerd runc containernetworking-plugins busybox-static
    nftables libnftables1 libnftnl11 libmnl0 libxtables12 libjansson4 libedit2)
  folder=$cache/node-$(cksum <<<"${packages[*]}" | cut -d ' ' -f 1)
  [[ $EUID == 0 ]] && has unshare setpriv tar apt-get && unshare --user --map-root-user --net --mount true || return 1
  provide_api_server || return 1
  provide "kubelet kube-scheduler kube-proxy kube-controller-manager" "${kubernetes_packages[@]}" || return 1
  unpack_debian "$folder" "${packages[@]}" || return 1
  export OCC_NODE_PROGRAMS=$folder
}

# Sets OCC_OPENSTACK to a Python installation with the six services of OCC_OPENSTACK_RELEASE.
provide_openstack_packages() {
  local requirements=testkit/openstack/${OCC_OPENSTACK_RELEASE:-2025.2}.txt prefix
  [[ -f $requirements ]] || return 1
  prefix=$cache/openstack-$(cksum <"$requirements" | cut -d ' ' -f 1)
  if [[ ! -e $prefix/ready ]]; then
    conda_create "$prefix" python=3.11 uv || return 1
    # Pods see these files read-only, so Python could not cache its bytecode later.
    "$prefix/bin/uv" pip install --quiet --no-cache --compile-bytecode --python "$prefix/bin/python" \
      --requirement "$requirements" >&2 || return 1
    touch "$prefix/ready"
  fi
  export OCC_OPENSTACK=$prefix
}

provide_openstack() {
  provide_from_system "mariadbd memcached rabbitmq-server ovn-northd curl openssl" \
    mariadb-server memcached rabbitmq-server ovn-central curl openssl && provide_openstack_packages
}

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

# The commit of the latest release, whose programs and stored objects must keep working.
release=0645700

# Sets OCC_RELEASED_OPERATOR to that release's postgres-operator.
provide_release() {
  local target=${CARGO_TARGET_DIR:-$PWD/target}
  local folder=$target/released/$release
  export OCC_RELEASED_OPERATOR=$folder/postgres-operator
  [[ -x $OCC_RELEASED_OPERATOR ]] && return
  echo "Building the postgres-operator of $release" >&2
  rm -rf "$folder"
  mkdir -p "$folder"
  git archive "$release" | tar --extract --directory "$folder" || return 1
  # It shares today's build of the dependencies. With the same versions, its own crates would be mistaken for today's.
  sed --in-place --regexp-extended -e '/^(version|occ.*path)/s/version = "[^"]*"/version = "0.0.1"/' \
    -e 's/^publish = false/&\nversion = "0.0.1"/' \
    -e 's/^name = "postgres-operator"/name = "released-operator"/' "$folder/Cargo.toml" "$folder"/*/Cargo.toml
  (cd "$folder" && cargo build --quiet --workspace --all-features --example released-operator --target-dir "$target") >&2 || return 1
  cp "$target/debug/examples/released-operator" "$OCC_RELEASED_OPERATOR"
}

# Functions that find or install QGIS and the tools. Only their answers go to standard output.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
CONDA_DRIVERS="libgdal-netcdf libgdal-hdf4 libgdal-hdf5 libgdal-grib"
CONDA_QGIS_3_44="qgis=3.44 python=3.12 gdal=3.12 numpy=2.5 scipy=1.18 matplotlib=3.11 scikit-learn=1.9 $CONDA_DRIVERS"
CONDA_QGIS_3_40="qgis=3.40 python=3.11 gdal=3.10 numpy=2.4 scipy=1.17 matplotlib=3.10 scikit-learn=1.9 $CONDA_DRIVERS"
CONDA_OLD="python=3.9 gdal=3.5 pip"
CONDA_STAC="postgresql=18 postgis=3.6 python=3.12 pip"
DEBIAN_QGIS="qgis python3-qgis python3-gdal python3-scipy python3-matplotlib python3-sklearn python3-venv"

fail() {
    echo "$1" >&2
    exit 1
}

# Installs Debian packages, if that needs no password.
apt_install() {
    local sudo=
    command -v apt-get >/dev/null || return 1
    [ "$(id -u)" = 0 ] || { sudo -n true 2>/dev/null && sudo=sudo; } || return 1
    echo "Installing $*" >&2
    $sudo apt-get update -qq >&2 &&
        $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@" >/dev/null
}

# need PROGRAM PACKAGE...: makes sure of a program.
need() {
    local program=$1
    shift
    command -v "$program" >/dev/null || apt_install "$@" || {
        echo "$program is missing. On Debian and Ubuntu: sudo apt-get install $*" >&2
        return 1
    }
}

# Sets the variables that a Python from conda needs to find QGIS, GDAL and PROJ.
activate() {
    local prefix script
    prefix=$("$1" -c 'import sys; print(sys.base_prefix)')
    [ -d "$prefix/conda-meta" ] || return 0
    export CONDA_PREFIX=$prefix PATH=$prefix/bin:$PATH
    set +eu
    for script in "$prefix"/etc/conda/activate.d/*.sh; do . "$script" >/dev/null 2>&1; done
    set -eu
    export PROJ_NETWORK=OFF # conda switches it on
}

has_qgis() {
    command -v "$1" >/dev/null && (activate "$1" && "$1" -c 'import qgis.core') >/dev/null 2>&1
}

find_qgis() {
    local python
    for python in "$ROOT/.env/qgis/bin/python" python3 /usr/bin/python3 /Applications/QGIS*.app/Contents/MacOS/bin/python3; do
        if has_qgis "$python"; then
            command -v "$python"
            return
        fi
    done
    return 1
}

# conda_create FOLDER PACKAGES
conda_create() {
    local conda
    conda=$(command -v micromamba || command -v mamba || command -v conda) || return 1
    echo "Installing ${2%% *} from conda-forge into ${1#"$ROOT/"}. This takes a few minutes." >&2
    # shellcheck disable=SC2086
    "$conda" create -q -y -p "$1" --override-channels -c conda-forge $2 >&2
}

# conda_qgis [3.40]: the Python of conda-forge's QGIS, from any conda environment that has it or else from a new one.
conda_qgis() {
    local version=${1:-3.44} own=$ROOT/.env/qgis${1:+-$1} prefix packages
    while read -r prefix; do
        if compgen -G "$prefix/conda-meta/qgis-$version.*" >/dev/null && has_qgis "$prefix/bin/python"; then
            echo "$prefix/bin/python"
            return
        fi
    done < <(echo "$own"; cat ~/.conda/environments.txt 2>/dev/null)
    packages=CONDA_QGIS_${version/./_}
    conda_create "$own" "${!packages}" && echo "$own/bin/python"
}

debian_qgis() {
    # shellcheck disable=SC2086
    { has_qgis /usr/bin/python3 && command -v qgis >/dev/null || apt_install $DEBIAN_QGIS; } && echo /usr/bin/python3
}

# make_environment PYTHON FOLDER [OPTION]
make_environment() {
    [ ! -x "$2/bin/pip" ] || return 0
    "$1" -c 'import ensurepip' 2>/dev/null || apt_install python3-venv ||
        fail "Python's venv module is missing. On Debian and Ubuntu: sudo apt-get install python3-venv"
    "$1" -m venv "${@:3}" "$2" >&2
}

# install_packages FOLDER PIP_ARGUMENTS...: does nothing if the same lists were installed before.
install_packages() {
    local stamp
    stamp=$1/installed-$({ echo "${@:2}"; cat "$ROOT"/scripts/requirements/*.txt; } | cksum | cut -d ' ' -f 1)
    [ ! -e "$stamp" ] || return 0
    echo "Installing Python packages into ${1#"$ROOT/"}" >&2
    "$1/bin/python" -m pip install -q --disable-pip-version-check "${@:2}" >&2 || return 1
    touch "$stamp"
}

# The folder with PostgreSQL, stac-fastapi-pgstac and a file server, for the tests of the fetching tools.
stac_servers() {
    local prefix=$ROOT/.env/stac
    # PostgreSQL will not run as root, so "nobody" must be able to reach it.
    [ "$(id -u)" != 0 ] || runuser -u nobody -- test -x "$ROOT/scripts" || prefix=/opt/lctemp-stac
    [ -x "$prefix/bin/pip" ] || conda_create "$prefix" "$CONDA_STAC" || return 1
    install_packages "$prefix" --root-user-action=ignore -r "$ROOT/scripts/requirements/stac.txt" && echo "$prefix"
}

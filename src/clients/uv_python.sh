#!/bin/sh
# The "Python" that uv resolves for. It describes the target rather than this node, and it answers
# for an sdist from its PKG-INFO: `setup.py` may import torch, look for nvcc or use the network, and
# must not run before the sandboxed build. envctl fills in the words between @ signs.
set -eu
PATH=/usr/bin:/bin:$PATH

if [ "$1" = -I ]; then
  cat <<'END'
{"result": "success", "arch": "@MACHINE@", "pointer_size": "64", "manylinux_compatible": true,
 "os": {"name": "manylinux", "major": 2, "minor": @GLIBC_MINOR@},
 "markers": {"implementation_name": "cpython", "implementation_version": "@VERSION@",
  "os_name": "posix", "platform_machine": "@MACHINE@", "platform_python_implementation": "CPython",
  "platform_release": "", "platform_system": "Linux", "platform_version": "",
  "python_full_version": "@VERSION@", "python_version": "@SERIES@", "sys_platform": "linux"},
 "sys_executable": @SELF@, "sys_base_executable": @SELF@, "sys_prefix": @HOME@,
 "sys_base_prefix": @HOME@, "sys_base_exec_prefix": @HOME@, "stdlib": @HOME@,
 "sys_path": [], "site_packages": [], "extension_suffixes": [], "file_inputs": [],
 "scheme": {"platlib": @HOME@, "purelib": @HOME@, "include": @HOME@, "scripts": @HOME@, "data": @HOME@},
 "virtualenv": {"platlib": "lib", "purelib": "lib", "include": "include", "scripts": "bin", "data": ""},
 "cpu_info": {"detected": {"kind": "flags", "flags": ""}},
 "standalone": false, "gil_disabled": false, "debug_enabled": false}
END
  exit
fi

# Otherwise uv wants a build backend's `prepare_metadata_for_build_wheel`, in the sdist's directory.
[ -f PKG-INFO ] || { echo "the sdist has no PKG-INFO" >&2 && exit 1; }
work=$(printf '%s' "$2" | sed -n 's|.*"\(.*\)/prepare_metadata_for_build_wheel.txt".*|\1|p')
work=$UV_CACHE_DIR/builds-v0/${work##*/}
mkdir "$work/metadata_directory/sdist.dist-info"
printf sdist.dist-info >"$work/prepare_metadata_for_build_wheel.txt"
exec >"$work/metadata_directory/sdist.dist-info/METADATA"

echo "Metadata-Version: 2.1"
tr -d '\r' <PKG-INFO | sed '/^$/q' | grep -aE '^(Name|Version|Requires-Python|Requires-Dist|Provides-Extra):'
if sed '/^$/q' PKG-INFO | grep -aq '^Requires-Dist:'; then exit; fi

# Older setuptools leaves the requirements out of PKG-INFO, and lists them under `[extra:marker]`.
for file in ./*.egg-info/requires.txt ./*/*.egg-info/requires.txt; do
  [ -f "$file" ] || continue
  tr -d '\r' <"$file" | awk '
    /^\[/ {
      extra = substr($0, 2, length($0) - 2); marker = ""
      if (colon = index(extra, ":")) { marker = "(" substr(extra, colon + 1) ")"; extra = substr(extra, 1, colon - 1) }
      if (extra != "") { print "Provides-Extra: " extra; marker = marker (marker == "" ? "" : " and ") "extra == \"" extra "\"" }
      next
    }
    NF { print "Requires-Dist: " $0 (marker == "" ? "" : " ; " marker) }'
  break
done

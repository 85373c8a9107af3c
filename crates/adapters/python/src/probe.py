"""Prints the values of the markers of PEP 508, and the address of pip's own index."""

import ensurepip
import glob
import json
import os
import platform
import sys
import sysconfig


def public_index() -> str:
    bundled = os.path.join(os.path.dirname(ensurepip.__file__), "_bundled")
    for folder in (bundled, sysconfig.get_config_var("WHEEL_PKG_DIR"), "/usr/share/python-wheels"):
        sys.path += glob.glob(f"{folder}/pip-*.whl")
    from pip._internal.models.index import PyPI

    return PyPI.simple_url


version: str = platform.python_version().rstrip("+")
markers = {
    "implementation_name": sys.implementation.name,
    "implementation_version": version,
    "os_name": os.name,
    "platform_machine": platform.machine(),
    "platform_python_implementation": platform.python_implementation(),
    "platform_release": platform.release(),
    "platform_system": platform.system(),
    "platform_version": platform.version(),
    "python_full_version": version,
    "python_version": ".".join(version.split(".")[:2]),
    "sys_platform": sys.platform,
}
print(json.dumps({"markers": markers, "index": public_index()}))

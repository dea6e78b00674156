from setuptools import find_packages, setup

PLUGINS = ["graphpath_plugins", *(f"graphpath_plugins.{p}" for p in find_packages("plugins"))]

setup(
    packages=[*find_packages(include=["graphpath", "graphpath.*"]), *PLUGINS],
    package_dir={"graphpath": "graphpath", "graphpath_plugins": "plugins"},
)

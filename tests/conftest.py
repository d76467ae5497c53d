"""A real QGIS with the plugin loaded from this checkout."""

import os

import checkout
import pytest


@pytest.fixture(scope="session")
def plugin(tmp_path_factory):
    if os.environ.get("LCTEMP_WITHOUT_QGIS"):
        pytest.skip("this Python has no QGIS")
    started = checkout.start_qgis(str(tmp_path_factory.mktemp("profile")))
    from qgis.core import QgsSettings

    # A test that forgets CATALOGUE is refused, and never reaches the real one.
    QgsSettings().setValue("Processing/Configuration/LCTEMP_CATALOGUE", "none")
    return started


@pytest.fixture(scope="session")
def stac():
    """A real STAC API and a file server on loopback."""
    from servers import StacServers

    if not os.environ.get("LCTEMP_STAC_SERVERS"):
        pytest.skip("needs the servers that `make test` installs")
    with StacServers() as servers:
        yield servers


@pytest.fixture(scope="session")
def town(stac):
    """A simulated town whose files are in the catalogue."""
    import catalogue_worlds

    return catalogue_worlds.awkward_town(stac)


@pytest.fixture(scope="session")
def roofs(stac):
    """Another, with Landsat's reflectance."""
    import catalogue_worlds

    return catalogue_worlds.bright_roofs(stac)


@pytest.fixture
def front(stac):
    """The catalogue and its files behind tokens, with a log of requests and faults on demand."""
    from servers import Front

    with Front(stac) as server:
        yield server


@pytest.fixture(scope="session")
def qgis_app(plugin):
    return checkout.running[0]


@pytest.fixture(scope="session")
def run(plugin, tmp_path_factory):
    """run("train", COVER=..., OUTPUT=".lctm"): an output given as a bare extension goes to a fresh file."""
    import processing

    def run_algorithm(name, feedback=None, context=None, **parameters):
        for key, value in parameters.items():
            if isinstance(value, str) and value.startswith(".") and value[1:].isalnum():
                parameters[key] = str(tmp_path_factory.mktemp(name) / (key.lower() + value))
        return processing.run("lctemp:" + name, parameters, feedback=feedback, context=context)

    return run_algorithm


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """Paths of the simulated sample's files, by their keys in `contents.FILES`."""
    from lc_temperature_plugin.core.sample.contents import FILES
    from lc_temperature_plugin.core.sample.files import write_sample

    folder = tmp_path_factory.mktemp("sample")
    paths = {key: str(folder / name) for key, name in FILES.items()}
    write_sample(paths)
    return paths


@pytest.fixture
def project(plugin):
    """QGIS's project, emptied afterwards."""
    from qgis.core import QgsProject

    yield QgsProject.instance()
    QgsProject.instance().clear()


def pytest_collection_modifyitems(items):
    """The tests that start other programs take longest. Begun last, they would leave the other cores idle."""
    items.sort(key=lambda item: item.path.parent.name != "install")


def pytest_sessionfinish(session, exitstatus):
    session.config.exit_status = int(exitstatus)


@pytest.hookimpl(trylast=True)
def pytest_unconfigure(config):
    if checkout.running:
        checkout.leave(config.exit_status)

import os
from pathlib import Path

import pytest
from hypothesis import settings

# Tests stay on this machine: no grid downloads, no search for cloud credentials.
os.environ.update(PROJ_NETWORK="OFF", AWS_NO_SIGN_REQUEST="YES", AWS_EC2_METADATA_DISABLED="true")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real public data sets, which the repository does not hold."""
    folder = os.environ.get("STANDMAP_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set STANDMAP_DATA to the folder of real data sets")
    return Path(folder).resolve()

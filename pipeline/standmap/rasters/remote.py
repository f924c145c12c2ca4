"""Setting GDAL up to read rasters by URL."""

import logging
import os
from typing import Any

import rasterio
from rasterio.windows import Window

from standmap import web
from standmap.errors import InputError
from standmap.rasters.archives import plain_path
from standmap.urls import scrubbed, without_secrets

BUCKETS = {"s3": "/vsis3/", "gs": "/vsigs/", "az": "/vsiaz/"}
# Formats that are, or may name, further files. Any other URL has to hold a GeoTIFF or JPEG 2000.
COMPOUND_SUFFIXES = {".vrt", ".img", ".asc", ".bil", ".nc", ".sdat", ".hgt", ".rst", ".dat", ".hdf"}
# By provider: the variables, and the file in the home folder, that show that the user has set up access.
_CREDENTIALS = {
    "AWS": (
        (
            "AWS_ACCESS_KEY_ID",
            "AWS_PROFILE",
            "AWS_DEFAULT_PROFILE",
            "AWS_CONFIG_FILE",
            "AWS_WEB_IDENTITY_TOKEN_FILE",
        ),
        "~/.aws/credentials",
    ),
    "GS": (("GOOGLE_APPLICATION_CREDENTIALS", "GS_ACCESS_KEY_ID", "GS_OAUTH2_REFRESH_TOKEN"), "~/.boto"),
    "AZURE": (
        (
            "AZURE_STORAGE_CONNECTION_STRING",
            "AZURE_STORAGE_ACCESS_KEY",
            "AZURE_STORAGE_SAS_TOKEN",
            "AZURE_CLIENT_ID",
        ),
        "~/.azure/config",
    ),
}


def network_options() -> dict[str, Any]:
    """GDAL's settings, less those that the user has set in the environment."""
    options: dict[str, Any] = {
        "GDAL_HTTP_MAX_RETRY": web.RETRIES,
        "GDAL_HTTP_RETRY_DELAY": str(web.FIRST_PAUSE),
        "GDAL_HTTP_CONNECTTIMEOUT": web.CONNECT_SECONDS,
        "GDAL_HTTP_LOW_SPEED_TIME": web.SILENT_SECONDS,
        "GDAL_HTTP_LOW_SPEED_LIMIT": 1,
        "GDAL_HTTP_MERGE_CONSECUTIVE_RANGES": "YES",
        # GDAL would keep a closed file's bytes, and its failures, for as long as the process lives.
        "CPL_VSIL_CURL_NON_CACHED": "/vsi",
    }
    for provider, (variables, file) in _CREDENTIALS.items():
        # Without this GDAL looks for a cloud machine's metadata service.
        if not any(map(os.environ.get, variables)) and not os.path.isfile(os.path.expanduser(file)):  # noqa: PTH111, PTH113
            options[f"{provider}_NO_SIGN_REQUEST"] = "YES"
    return {name: value for name, value in options.items() if name not in os.environ}


def open_url(url: str) -> Any:
    scheme, _, rest = url.partition("://")
    scheme, suffix = scheme.lower(), plain_path(url).suffix.lower()
    if scheme == "file":
        return rasterio.open(url, sharing=False)
    # Given a URL itself, rasterio has boto3 search for credentials.
    prefix = (BUCKETS | {name: f"/vsicurl/{name}://" for name in ("http", "https", "ftp")}).get(scheme)
    if not prefix:
        raise InputError(f"{without_secrets(url)}: a raster's URL starts with https, http, s3, gs or az.")
    driver = None if suffix in COMPOUND_SUFFIXES else "JP2OpenJPEG" if suffix == ".jp2" else "GTiff"
    # Neither value lists the folder, and the first does not ask for side files either.
    with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR" if driver else "TRUE"):
        return rasterio.open(
            prefix + rest.replace(" ", "%20" if web.is_http(url) else " "), driver=driver, sharing=False
        )


def blame_server(url: str, dataset: Any, number: int, window: Window | None) -> None:
    """GDAL words a server's failure as it does a broken file. Ask for the same bytes, and raise if that fails too."""
    web.probe(url)
    if dataset is None or window is None or dataset.driver != "GTiff":
        return
    (top, bottom), (left, right) = window.toranges()
    height, width = dataset.block_shapes[number - 1]
    for row in range(top // height, (bottom - 1) // height + 1):
        for column in range(left // width, (right - 1) // width + 1):
            start, size = (
                dataset.get_tag_item(f"BLOCK_{item}_{column}_{row}", "TIFF", bidx=number)
                for item in ("OFFSET", "SIZE")
            )
            if start and size:
                web.probe(url, int(start), int(size))


def _scrub(record: logging.LogRecord) -> bool:
    record.msg, record.args = scrubbed(record.getMessage()), ()
    return True


# GDAL's warning of each retry holds the whole URL.
for _name in ("rasterio._env", "rasterio._err"):
    logging.getLogger(_name).addFilter(_scrub)

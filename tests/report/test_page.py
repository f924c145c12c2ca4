import base64
import re
from xml.etree import ElementTree

import matplotlib
import numpy as np

from standmap.report.figures import agreement, dots, embed


def texts(image):
    svg = ElementTree.fromstring(base64.b64decode(re.search('base64,([^"]+)', image)[1]))
    return [node.text for node in svg.findall(".//{*}text")]


def test_users_text_in_a_figure_stays_text():
    name = r"$\bad{$ <script> 杉木"
    image = embed(lambda figure: figure.subplots().bar([name], [1]), alt='"><script>')
    assert name in texts(image)
    assert "<script>" not in image
    assert matplotlib.rcParams["text.parse_math"]


def test_logarithmic_axes_have_plain_numbers():
    values = np.geomspace(1, 20_000, 50)
    labels = texts(
        embed(lambda figure: agreement(figure.subplots(), values, values, unit="kg", log=True), alt="")
    )
    assert {"10", "10,000"} <= set(labels)
    assert not any("$" in label for label in labels)


def test_a_dense_scatter_is_small_and_the_same_every_time():
    x, y = np.random.default_rng(0).normal(size=(2, 50_000))
    first, second = (embed(lambda figure: dots(figure.subplots(), x, y), alt="") for _ in range(2))
    assert first == second
    assert len(first) < 500_000

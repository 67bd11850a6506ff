"""Using the live page through Flask's test client, as its script does."""

import csv
import html
import io
import re

import numpy as np
from PIL import Image

from nnbake.tflite import write_model


def post_once(client, action, files=None, **form):
    attached = [(io.BytesIO(data), name) for name, data in (files or {}).items()]
    return client.post(action, data={**form, "files": attached}).json


def post(client, action, files=None, **form):
    """Post, and then step until every upload has run."""
    answer = post_once(client, action, files, **form)
    while answer["busy"]:
        answer = client.post("step").json
    return answer


def exported(client):
    return list(csv.DictReader(io.StringIO(client.get("results.csv").data.decode("utf-8-sig"))))


def png(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return file.getvalue()


def npz(**arrays):
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def deploy(client, station, builder, *outputs):
    post(client, "models", {"own.tflite": write_model(builder.graph(*outputs))}, board="cloudjam", port="virtual")
    assert post(client, "connect", board="cloudjam", port="virtual", models=[*station.choice.models])["connected"]


def text(answer, part):
    """What a part of the page reads as."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", answer["parts"][part])).split())


def latest_key(station):
    results = station.network.results
    return results.key(results.all[-1])

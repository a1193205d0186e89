"""A real model file whose network looks for white spots, so that tests know where the truth lies."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from lunglens.model import ModelFile, ModelSpec, Output
from lunglens.model.archive import GRADIENT, NETWORK
from tests.reading.synthetic import BAND, GOOD, film, lungs

CLASSES = ("abnormal", "pneumonia", "tuberculosis")


def spotted(shape=(480, 400), spots=((0.29, 0.75),), radius=0.09):
    """The drawn chest with a white square at each (x, y). A white dot keeps the contrast stretch the same without."""
    pixels = film(shape).copy()
    rows, columns = shape
    # A ramp, so that no edge is taken for a blank border.
    pixels -= (np.add.outer(np.linspace(0, 20, rows), np.linspace(0, 20, columns))).astype(np.uint8)
    for x, y, half in [(0.5, 0.5, 0.012), *((x, y, radius) for x, y in spots)]:
        top, left = max(0, round((y - half) * rows)), max(0, round((x - half) * columns))
        pixels[top : round((y + half) * rows), left : round((x + half) * columns)] = 255
    return pixels


def save_spotter(path, *, maps=True, by_age=False, view=0):
    """Without `maps` it has only Grad-CAM. With `by_age`, each year adds 0.05 to the log odds."""
    constants = {
        "white": 0.9,
        "per_class": np.reshape([12.0, 12.0, 0.0], (1, 3, 1, 1)),
        "gain": [[400.0, 400.0, 0.0]],
        "bias": -5.0,
        "age_weights": np.outer([5.0, 0, 0, 0, 0, 0], np.ones(3)),
        "lung_logits": np.stack([lungs(), lungs()])[None] * 12 - 6,
        "view_logits": np.eye(3)[[view]] * 9,
        "pose_logits": np.eye(8)[[0]] * 9,
    }
    node = helper.make_node
    nodes = [
        node("Greater", ["image", "white"], ["is_white"]),
        node("Cast", ["is_white"], ["whiteness"], to=TensorProto.FLOAT),
        node("AveragePool", ["whiteness"], ["features"], kernel_shape=[16, 16], strides=[16, 16]),
        node("Mul", ["features", "per_class"], ["scaled"]),
        node("Add", ["scaled", "bias"], ["maps"]),
        node("GlobalAveragePool", ["features"], ["pooled"]),
        node("Flatten", ["pooled"], ["context"]),
        node("MatMul", ["context", "gain"], ["evidence"]),
        node("Add", ["evidence", "bias"], ["seen" if by_age else "logits"]),
        node("Identity", ["lung_logits"], ["lungs"]),
        node("Identity", ["view_logits"], ["view"]),
        node("Identity", ["pose_logits"], ["pose"]),
    ]
    if by_age:
        nodes += [node("MatMul", ["patient", "age_weights"], ["aged"]), node("Add", ["seen", "aged"], ["logits"])]
    outputs = ["logits", "features", "context", "lungs", "view", "pose", *["maps"] * maps]
    network = _graph(nodes, ["image", *["patient"] * by_age], outputs, constants)
    gradient = _graph(
        [node("MatMul", ["target", "gain"], ["slope"]), node("Mul", ["slope", "cells"], ["gradient"])],
        ["target"],
        ["gradient"],
        {"gain": np.transpose(constants["gain"]), "cells": np.full((1, 1, 14, 14), 1 / 196)},
    )
    spec = ModelSpec(
        name="spotter", classes=CLASSES, outputs=dict.fromkeys(CLASSES, Output(thresholds=BAND, evidence=(GOOD,)))
    )
    ModelFile(spec, {NETWORK: network, GRADIENT: gradient}).save(path)
    return path


def _graph(nodes, inputs, outputs, constants):
    def declare(names):
        return [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]

    tensors = [numpy_helper.from_array(np.asarray(value, np.float32), name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "spotter", declare(inputs), declare(outputs), tensors)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10).SerializeToString()


def save_dicom(path, pixels, **tags):
    from pydicom import Dataset
    from pydicom.uid import DigitalXRayImageStorageForPresentation, generate_uid

    dataset = Dataset()
    dataset.SOPClassUID = DigitalXRayImageStorageForPresentation
    dataset.StudyInstanceUID, dataset.SeriesInstanceUID = generate_uid(), generate_uid()
    dataset.set_pixel_data(pixels, "MONOCHROME2", 8)
    dataset.update({"Modality": "DX", **tags})
    dataset.save_as(path, enforce_file_format=True)
    return path

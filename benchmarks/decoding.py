"""How long a film takes to become a preview in each format, and how long a bad file takes to be refused."""

import argparse
import statistics
import struct
import time
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
from data_store import DataStore
from PIL import Image
from pydicom import uid

from lunglens.imaging import ImageError, ImageSource, images_in_file, load
from tests.imaging.films import dicom, jpeg_2000, jpeg_claiming, jpeg_lossless, png_claiming, saved, zipped

Case = tuple[str, bytes]


def large_film(megapixels: float) -> np.ndarray:
    """pydicom-data's chest film at 12 bits, enlarged and given back the noise that enlarging smooths away."""
    film = pydicom.dcmread(DataStore().get_path("RG1_UNCR.dcm")).pixel_array
    side = round((megapixels * 1e6) ** 0.5)
    enlarged = np.asarray(Image.fromarray(film.astype(np.float32)).resize((side, side), Image.Resampling.BICUBIC))
    noise = np.random.default_rng(0).standard_normal(enlarged.shape, np.float32) * 8
    return np.clip(4095 - enlarged / 8 + noise, 0, 4095).astype(np.uint16)


def sound_files(deep: np.ndarray) -> Iterator[Case]:
    grey = (deep >> 4).astype(np.uint8)
    yield "DICOM raw", dicom(deep)
    yield "PNG 8-bit", saved(grey, "PNG", compress_level=3)
    yield "PNG 16-bit", saved(deep, "PNG", compress_level=3)
    yield "JPEG", saved(grey, "JPEG", quality=92)
    yield "DICOM JPEG Lossless", dicom(deep, uid.JPEGLosslessSV1, jpeg_lossless(deep, 12))
    yield "DICOM JPEG-LS", dicom(deep, uid.JPEGLSLossless, imagecodecs.jpegls_encode(deep))
    yield "DICOM JPEG 2000", dicom(deep, uid.JPEG2000Lossless, jpeg_2000(deep))
    yield "DICOM HTJ2K", dicom(deep, uid.HTJ2KLossless, imagecodecs.htj2k_encode(deep, reversible=True))


def bad_files(deep: np.ndarray, sound: dict[str, bytes]) -> Iterator[Case]:
    rows, columns = deep.shape
    yield "empty", b""
    for name, data in sound.items():
        yield f"{name}, cut", data[: len(data) * 9 // 10]
    stream = imagecodecs.jpegls_encode(deep)
    yield "JPEG-LS, cut and closed", dicom(deep, uid.JPEGLSLossless, stream[: len(stream) * 9 // 10] + b"\xff\xd9")
    yield "JPEG-LS, too tall", jpeg_claiming(stream, rows * 2, columns)
    yield "JPEG-LS, larger than its header", dicom(deep[:500], uid.JPEGLSLossless, stream)
    yield "JPEG, too tall", jpeg_claiming(sound["JPEG"], rows * 2, columns)
    yield "PNG, too tall", png_claiming(sound["PNG 16-bit"], rows * 2, columns)
    yield "PNG, 3,600 megapixels", png_claiming(sound["PNG 8-bit"], 60_000, 60_000)
    yield "constant DICOM", dicom(np.zeros_like(deep))
    yield "constant PNG, 119 megapixels", saved(Image.new("L", (10_900, 10_900)), "PNG")
    yield "DICOM of 100 MiB of empty tags", bytes(128) + b"DICM" + bytes(100 * 2**20)
    deflated = dicom(deep[:200], uid.DeflatedExplicitVRLittleEndian)
    meta_end = 144 + struct.unpack_from("<I", deflated, 140)[0]
    yield "deflated DICOM bomb", deflated[:meta_end] + zlib.compress(bytes(300 * 2**20), wbits=-15)
    yield "zip bomb", zipped({"a.dcm": bytes(200 * 2**20)})


def preview(data: bytes) -> np.ndarray:
    return load(data).preview(224)


def reason(data: bytes) -> str:
    try:
        load(next(images_in_file(ImageSource.from_bytes("file", data))))
    except ImageError as error:
        return error.code
    return "NOT REFUSED"


def milliseconds(job: Callable[..., object], *arguments: object, clock: Callable[[], float]) -> float:
    times = []
    for _ in range(3):
        start = clock()
        job(*arguments)
        times.append(clock() - start)
    return 1000 * statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="a data folder, for the RSNA files in originals/rsna")
    parser.add_argument("--megapixels", type=float, default=20)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()

    deep = large_film(options.megapixels)
    sound = dict(sound_files(deep))
    batches = {f"{name}, {options.megapixels:g} MP": [data] * options.threads for name, data in sound.items()}
    if options.data:
        batches["RSNA DICOM, 1 MP"] = [path.read_bytes() for path in options.data.glob("originals/rsna/*.dcm")]
    reference = preview(sound["DICOM raw"]).astype(int)

    print(
        f"{'Bytes to preview(224)':32}{'MB':>7}{'CPU ms':>9}{f'ms on {options.threads} threads':>18}{'Grey error':>12}"
    )
    with ThreadPoolExecutor(options.threads) as pool:
        for name, batch in batches.items():
            cpu = milliseconds(lambda files: list(map(preview, files)), batch, clock=time.process_time)
            wall = milliseconds(lambda files: list(pool.map(preview, files)), batch, clock=time.perf_counter)
            error = "" if name.startswith("RSNA") else f"{np.abs(preview(batch[0]) - reference).mean():.2f}"
            print(f"{name:32}{len(batch[0]) / 1e6:7.1f}{cpu / len(batch):9.1f}{wall / len(batch):18.1f}{error:>12}")

    print(f"\n{'Refusal':39}{'CPU ms':>9}  Reason")
    for name, data in bad_files(deep, sound):
        print(f"{name:39}{milliseconds(reason, data, clock=time.process_time):9.1f}  {reason(data)}")


if __name__ == "__main__":
    main()

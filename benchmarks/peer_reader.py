"""TorchXRayVision as its users run it: DenseNet-121, its own loader, batches of eight. Random weights take as long."""

import argparse
import json
from pathlib import Path

import numpy as np
import torch
import torchxrayvision as xrv


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--out", type=Path, help="write a Grad-CAM overlay of each film here")
    options = parser.parse_args()

    model = xrv.models.DenseNet().eval()
    crop, resize = xrv.datasets.XRayCenterCrop(), xrv.datasets.XRayResizer(224)
    if options.out:
        from PIL import Image
        from pytorch_grad_cam import GradCAM
        from pytorch_grad_cam.utils.image import show_cam_on_image

        cam = GradCAM(model, [model.features[-2]])
        options.out.mkdir()
    paths = sorted(options.folder.iterdir())
    for start in range(0, len(paths), 8):
        names = paths[start : start + 8]
        batch = torch.from_numpy(np.stack([resize(crop(xrv.utils.load_image(str(name)))) for name in names]))
        if options.out:
            for name, film, heat in zip(names, batch.numpy(), cam(batch, None), strict=True):
                grey = (film[0, ..., None].repeat(3, 2) / 2048 + 0.5).clip(0, 1)
                Image.fromarray(show_cam_on_image(grey, heat, use_rgb=True)).save(options.out / f"{name.stem}.jpg")
            scores = cam.outputs
        else:
            with torch.inference_mode():
                scores = model(batch)
        for name, row in zip(names, scores.tolist(), strict=True):
            print(json.dumps({"file": name.name, "scores": row}))


if __name__ == "__main__":
    main()

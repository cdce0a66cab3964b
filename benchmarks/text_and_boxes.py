#!/usr/bin/env python3
"""Compares the text that PP-OCRv4 reads and the objects that DETR finds with ONNX Runtime's.

PP-OCRv4 comes with RapidOCR, which runs as usual but for the inference of its detector and recogniser.
DETR is downloaded and exported if FOLDER lacks it. A target may carry flags, as in "n150 --activations=f32".
The target "bf16" is ONNX Runtime with plain bf16 rounding.
The target "noise" is ONNX Runtime on pixels that are up to one level off.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import project_paths  # noqa: F401
from case_folder import round_to_bf16
from harness import compile_model, reference, shape_flags

# isort: split
# The harness has to load ONNX Runtime first, to turn its telemetry off.
import export
import rapidocr_onnxruntime
import skimage.data
import torch
import transformers
from PIL import Image, ImageDraw, ImageFont
from torchvision.ops import box_convert, box_iou

CORNER_PIXELS = 2
THRESHOLD, SCORE_ERROR, IOU = 0.9, 0.05, 0.95  # the threshold is that of DETR's model card

OCR_MODELS = Path(rapidocr_onnxruntime.__file__).parent / "models"
DETR = "facebook/detr-resnet-50"
LINES = [
    "The quick brown fox jumps over the lazy dog.",
    "Invoice 2048-7731, due on 15/03/2026",
    "Total: $1,946.50 (including 19% tax)",
    "PACK MY BOX WITH FIVE DOZEN JUGS",
    "Call +44 20 7946 0958 before 17:30",
    "Serial number X7K9-42QB-8815",
]


def infer(model: Path, target: str, name: str, value: np.ndarray) -> list[np.ndarray]:
    inputs = {name: value}
    if target == "reference":
        return reference(model, inputs)
    if target == "noise":
        noise = np.random.default_rng(0).integers(-1, 2, value.shape) / 127.5
        return reference(model, {name: (value + noise).astype(np.float32)})
    if target == "bf16":
        return reference(round_to_bf16(onnx.load(model)), inputs)
    device, *flags = target.split()
    with tempfile.TemporaryDirectory() as scratch:
        return compile_model(model, Path(scratch), *shape_flags(inputs), *flags, target=device).run(inputs)


def rendered(size: int, ink: str = "black", paper: str = "white", degrees: int = 0) -> Image.Image:
    image = Image.new("RGB", (26 * size, 18 * size), paper)
    font = ImageFont.load_default(size)
    ImageDraw.Draw(image).multiline_text((2 * size, 3 * size), "\n".join(LINES), ink, font, spacing=size)
    return image.rotate(degrees, Image.Resampling.BICUBIC, fillcolor=paper)


def pages() -> Iterator[tuple[str, Image.Image]]:
    for size in (12, 20, 40):
        yield f"{size} px text", rendered(size)
    yield "light on dark", rendered(28, "khaki", "navy")
    yield "tilted", rendered(28, degrees=5)
    yield "scanned page", Image.fromarray(skimage.data.page())


def photographs() -> Iterator[tuple[str, np.ndarray]]:
    for name in ("astronaut", "chelsea", "coffee", "rocket"):
        yield name, getattr(skimage.data, name)()
    yield "camera", np.dstack([skimage.data.camera()] * 3)
    yield "motorcycle", skimage.data.stereo_motorcycle()[0]


def read(page: Image.Image, target: str) -> tuple[list[str], np.ndarray]:
    """The lines' text and corners."""
    ocr = rapidocr_onnxruntime.RapidOCR()
    ocr.text_det.infer = partial(infer, OCR_MODELS / "ch_PP-OCRv4_det_infer.onnx", target, "x")
    ocr.text_rec.session = partial(infer, OCR_MODELS / "ch_PP-OCRv4_rec_infer.onnx", target, "x")
    lines = ocr(page)[0] or []
    return [text for _, text, _ in lines], np.array([corners for corners, _, _ in lines])


def check_text(targets: list[str]) -> Iterator[tuple[str, bool]]:
    """Each row's cells, and whether it agrees."""
    for name, page in pages():
        expected, expected_corners = read(page, "reference")
        for target in targets:
            lines, corners = read(page, target)
            same = sum(line in lines for line in expected)
            letters = sum(line.replace(" ", "") in [own.replace(" ", "") for own in lines] for line in expected)
            shift = np.abs(corners - expected_corners).max() if len(lines) == len(expected) else np.inf
            if lines != expected:
                print(f"{name}: {target} reads {lines}, not {expected}", file=sys.stderr)
            cells = f"{name} | {target} | {same} of {len(expected)} | {letters} | {shift:.0f} px"
            yield cells, lines == expected and shift <= CORNER_PIXELS


class Detr(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = transformers.AutoModelForObjectDetection.from_pretrained(DETR)

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        result = self.model(*tensors)
        return result.logits, result.pred_boxes


def export_detr(path: Path) -> None:
    inputs = {"pixel_values": export.Input(torch.randn(1, 3, 800, 1066), {2: "height", 3: "width"})}
    export.export_module(Detr(), inputs, ["logits", "pred_boxes"], path, "dynamo")


def detect(model: Path, pixels: np.ndarray, target: str) -> tuple[torch.Tensor, ...]:
    """Each query's score, label and box. The last class stands for no object."""
    logits, boxes = (torch.tensor(output[0]) for output in infer(model, target, "pixel_values", pixels))
    return *logits.softmax(-1)[:, :-1].max(-1), box_convert(boxes, "cxcywh", "xyxy")


def check_objects(model: Path, targets: list[str]) -> Iterator[tuple[str, bool]]:
    """The same, over the queries that pass the threshold on either side."""
    processor = transformers.AutoImageProcessor.from_pretrained(DETR)
    for name, photograph in photographs():
        pixels = processor(photograph, return_tensors="pt")["pixel_values"].numpy()
        expected_scores, expected_labels, expected_boxes = detect(model, pixels, "reference")
        for target in targets:
            scores, labels, boxes = detect(model, pixels, target)
            found, expected = scores > THRESHOLD, expected_scores > THRESHOLD
            either = found | expected
            same = (labels == expected_labels)[either]
            error = max((scores - expected_scores)[either].abs().tolist(), default=0)
            iou = min(box_iou(boxes, expected_boxes).diagonal()[either].tolist(), default=1)
            counts = f"{found.sum()} for {expected.sum()} | {same.sum()} of {len(same)}"
            cells = f"{name} | {target} | {counts} | {error:.4f} | {iou:.3f}"
            yield cells, bool(same.all()) and error <= SCORE_ERROR and iou >= IOU


def table(heading: str, rows: Iterator[tuple[str, bool]]) -> bool:
    print(f"\n| Image | Target | {heading} | Verdict |\n{'|---' * (heading.count('|') + 4)}|")
    passed = True
    for cells, good in rows:
        print(f"| {cells} | {'pass' if good else 'FAIL'} |", flush=True)
        passed &= good
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", nargs="+", choices=["ocr", "detr"], default=["ocr", "detr"])
    parser.add_argument("--targets", nargs="+", default=["n150"])
    args = parser.parse_args()

    passed = True
    if "ocr" in args.models:
        passed &= table("Same lines | But for spaces | Largest corner shift", check_text(args.targets))
    if "detr" in args.models:
        model = args.folder / "detr-resnet-50.onnx"
        if not model.exists():
            export_detr(model)
        passed &= table("Objects | Same labels | Largest score error | Least IoU", check_objects(model, args.targets))
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())

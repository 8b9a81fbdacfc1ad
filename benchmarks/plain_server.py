"""The server that one would write in an afternoon: FastAPI, SigLIP2 from transformers in bf16, and a linear head.

Its arguments are how many images it encodes at once, and with how many threads each. It prints its URL.
"""

import socket
import sys
import threading

import torch
import transformers
import uvicorn
from fastapi import FastAPI, UploadFile
from PIL import Image

from whichnext.services.feature_extraction.vit.encoders import SIGLIP2_BASE

CLASSES = 15


def build(at_once, threads):
    source = {"pretrained_model_name_or_path": SIGLIP2_BASE.repository, "revision": SIGLIP2_BASE.revision}
    processor = transformers.SiglipImageProcessorPil.from_pretrained(**source)
    model = transformers.SiglipVisionModel.from_pretrained(**source, dtype=torch.bfloat16).eval()
    head, places, app = torch.nn.Linear(768, CLASSES), threading.Semaphore(at_once), FastAPI()
    torch.set_num_threads(threads)

    @app.post("/predict")
    def predict(files: list[UploadFile]):
        with places, torch.inference_mode():
            pixels = processor([Image.open(file.file).convert("RGB") for file in files], return_tensors="pt")
            scores = head(model(pixels.pixel_values.bfloat16()).pooler_output.float()).softmax(1)
        return {"predictions": [{"label": int(row.argmax()), "scores": row.tolist()} for row in scores]}

    return app


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    plain = build(*map(int, sys.argv[1:3]))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
        uvicorn.Server(uvicorn.Config(plain, log_level="error")).run([listener])

"""Sentences and images through pretrained networks, sound and spoilt. They are cached in build/."""

import functools
import io
import string
from pathlib import Path

import numpy as np

from . import data

CACHE = Path(__file__).parents[1] / "build" / "embeddings"
SOUND, SPOILT = 3000, 500  # sentences


def cached(make):
    @functools.cache
    def load(model):
        path = CACHE / f"{model.replace('/', '--')}.npz"
        if not path.exists():
            CACHE.mkdir(parents=True, exist_ok=True)
            np.savez(path, **make(model))
        return dict(np.load(path))

    return load


def mistyped(sentence, rng):
    wrong = rng.choice(list(string.ascii_lowercase), len(sentence))
    letters = zip(sentence, wrong, rng.random(len(sentence)) < 0.1, strict=True)
    return "".join(other if hit and own.isalpha() else own for own, other, hit in letters)


@cached
def sentences(model):
    """Distinct sentences of Europarl in English, and those that may turn up among them."""
    rng = np.random.default_rng(0)

    def distinct(name):
        return data.table(name).drop_duplicates("en").sample(frac=1, random_state=rng)

    europarl = distinct("europarl/segments.tsv")
    others = europarl[SOUND:]
    kinds = {
        "sound": europarl.en[:SOUND],
        "German": others.de[:SPOILT],
        "mistyped": [mistyped(text, rng) for text in others.en[-SPOILT:]],
        "farming": distinct("hansard/agriculture.tsv").en[:SPOILT],
        "Hansard": distinct("hansard/lines.tsv").en[: 2 * SPOILT],
    }
    return {kind: embed_sentences(model, list(texts)) for kind, texts in kinds.items()}


def embed_sentences(model, texts):
    """The mean over tokens, at unit length."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenise, network = AutoTokenizer.from_pretrained(model), AutoModel.from_pretrained(model)
    order = np.argsort([len(text) for text in texts])  # so that batches need little padding
    parts = []
    for batch in np.array_split(order, len(texts) // 32):
        some = [texts[i] for i in batch]
        tokens = tokenise(some, padding=True, truncation=True, max_length=256, return_tensors="pt")
        with torch.inference_mode():
            states = network(**tokens).last_hidden_state * tokens["attention_mask"][..., None]
        parts.append(torch.nn.functional.normalize(states.sum(dim=1)).numpy())
    return np.vstack(parts)[np.argsort(order)]


@cached
def frames(model):
    """The kitchen's 1,000 frames, as they are and under each fault."""
    from PIL import Image, ImageFilter

    def through_jpeg(image):
        image.save(file := io.BytesIO(), "JPEG", quality=50)
        return Image.open(file)

    images = np.load(data.FOLDER / "camera_7scenes" / "kitchen.npz")["images"]
    faults = {
        "sound": lambda image: image,
        "blurred": lambda image: image.filter(ImageFilter.GaussianBlur(0.7)),
        "JPEG": through_jpeg,
    }
    return {
        kind: embed_images(model, [fault(Image.fromarray(image)) for image in images])
        for kind, fault in faults.items()
    }


def embed_images(model, images):
    """The pooled features of one of timm's ResNets, run from its weights without torchvision."""
    import torch
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file
    from torch.nn import functional

    weights = load_file(hf_hub_download(model, "model.safetensors"))

    def layer(z, convolution, norm, stride=1):
        filters = weights[f"{convolution}.weight"]
        z = functional.conv2d(z, filters, stride=stride, padding=filters.shape[-1] // 2)
        names = "running_mean", "running_var", "weight", "bias"
        return functional.batch_norm(z, *(weights[f"{norm}.{name}"] for name in names))

    def forward(z):
        z = functional.max_pool2d(layer(z, "conv1", "bn1", 2).relu(), 3, 2, 1)
        for block in sorted({name[:8] for name in weights if name.startswith("layer")}):
            stride = 2 if block.endswith(".0") and block != "layer1.0" else 1
            steps = [i for i in (1, 2, 3) if f"{block}.conv{i}.weight" in weights]
            inner = z
            for i in steps:
                own = stride if i == steps[-2] else 1
                inner = layer(inner.relu(), f"{block}.conv{i}", f"{block}.bn{i}", own)
            if f"{block}.downsample.0.weight" in weights:
                z = layer(z, f"{block}.downsample.0", f"{block}.downsample.1", stride)
            z = (z + inner).relu()
        return z.mean(dim=(2, 3))

    pixels = np.array([image.resize((160, 120)) for image in images], np.float32) / 255
    pixels = (pixels - np.float32([0.485, 0.456, 0.406])) / np.float32([0.229, 0.224, 0.225])
    with torch.inference_mode():
        batches = torch.from_numpy(pixels).permute(0, 3, 1, 2).split(50)
        return torch.cat([forward(batch) for batch in batches]).numpy()

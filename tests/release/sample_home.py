"""A home folder that the release wrote, and what the release printed about it."""

import json
import re
import shutil
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

SAMPLE = Path(__file__).parent / "sample"
KEY_GOES_HERE = "(the key of 32 zero bytes)\n"


def zero_key():
    """Built here, so that no private key is kept in the repository."""
    key = Ed25519PrivateKey.from_private_bytes(bytes(32))
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()


def as_released(name):
    return json.loads((SAMPLE / f"{name}.json").read_text())


def restore(node):
    """Only the engines' addresses change: they are now those of the node's scripted models."""
    shutil.copytree(SAMPLE / "home", node.home, dirs_exist_ok=True)
    identity = node.home / "identity.pem"
    identity.write_text(identity.read_text().replace(KEY_GOES_HERE, zero_key()))
    for path in node.home.glob("*.toml"):
        text = path.read_text()
        for name, model in node.models.items():
            text = re.sub(rf'(name = "{name}"\n.*\nurl = )".*"', rf'\1"{model.url}"', text)
        path.write_text(text)
    return node

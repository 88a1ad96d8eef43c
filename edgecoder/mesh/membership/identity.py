"""Creates and loads a node's Ed25519 key, and the certificate that carries it."""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.x509.oid import NameOID

from edgecoder.core.errors import InputError
from edgecoder.core.files import write_private

IDENTITY_FILE = "identity.pem"
SIGNATURE_BYTES = 64
# PEM readers pass over text outside the blocks.
_FORMAT_LINE = "EdgeCoder identity, format 1"


def node_id(public_key: bytes) -> str:
    return hashlib.sha256(public_key).hexdigest()[:32]


def is_signed(public_key: bytes, label: bytes, signed: bytes) -> bool:
    try:
        key = Ed25519PublicKey.from_public_bytes(public_key)
        key.verify(signed[:SIGNATURE_BYTES], label + signed[SIGNATURE_BYTES:])
    except (InvalidSignature, ValueError):
        return False
    return True


def _name(public_key: bytes) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, node_id(public_key))])


def key_in(certificate: bytes) -> bytes:
    """Raises ValueError unless this is a node's own certificate, in DER."""
    try:
        parsed = x509.load_der_x509_certificate(certificate)
        key = parsed.public_key()
        if isinstance(key, Ed25519PublicKey) and parsed.subject == _name(key.public_bytes_raw()):
            parsed.verify_directly_issued_by(parsed)
            return key.public_bytes_raw()
    except (InvalidSignature, UnsupportedAlgorithm, TypeError, KeyError, x509.InvalidVersion):
        pass
    raise ValueError("not a node's certificate")


@dataclass(frozen=True)
class Identity:
    key: Ed25519PrivateKey
    certificate: bytes
    path: Path

    @property
    def public_key(self) -> bytes:
        return self.key.public_key().public_bytes_raw()

    @property
    def id(self) -> str:
        return node_id(self.public_key)

    def sign(self, label: bytes, payload: bytes) -> bytes:
        """Return the signature followed by the payload. The label keeps one kind of message from passing as another."""
        return self.key.sign(label + payload) + payload


def create_identity(home: Path) -> Identity:
    key = Ed25519PrivateKey.generate()
    name = _name(key.public_key().public_bytes_raw())
    # Valid for all time, so that a wrong clock does not matter.
    since, until = datetime(1960, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, tzinfo=UTC)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, since, until)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .sign(key, None)
    )
    pem = serialization.Encoding.PEM
    blocks = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    write_private(home / IDENTITY_FILE, f"{_FORMAT_LINE}\n{(blocks + certificate.public_bytes(pem)).decode()}")
    return load_identity(home)


def load_identity(home: Path) -> Identity:
    path = home / IDENTITY_FILE
    try:
        text = path.read_bytes()
        if text.split(b"\n")[0].strip() != _FORMAT_LINE.encode():
            raise ValueError("it is damaged, or from a newer EdgeCoder")
        key = serialization.load_pem_private_key(text, None)
        certificate = x509.load_pem_x509_certificate(text).public_bytes(serialization.Encoding.DER)
        if not isinstance(key, Ed25519PrivateKey) or key_in(certificate) != key.public_key().public_bytes_raw():
            raise ValueError("its key and certificate do not match")
    except (OSError, ValueError, TypeError, UnsupportedAlgorithm, x509.InvalidVersion) as error:
        raise InputError(
            f"Cannot use {path}: {error}. Restore it, or run `edgecoder node new-identity` and join again."
        ) from None
    return Identity(key, certificate, path)

"""Incomplete Cholesky and QR factorisations of a Gram matrix."""

from .factorisations import IncompleteCholesky, IncompleteQR, incomplete_cholesky, incomplete_qr

__all__ = ["IncompleteCholesky", "IncompleteQR", "incomplete_cholesky", "incomplete_qr"]

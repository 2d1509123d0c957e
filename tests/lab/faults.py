"""The dials of lab-sidecar: see faults.c."""

import ctypes
import mmap
import os


class Faults(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int64) for name in ("allocations_left", "wall_clock_shift", "suspended_for")]

    @classmethod
    def in_file(cls, path):
        """Its `options` are for the `start` fixture."""
        path.write_bytes(bytes(ctypes.sizeof(cls)))
        with open(path, "r+b") as file:
            faults = cls.from_buffer(mmap.mmap(file.fileno(), 0))
        faults.options = {"program": "lab-sidecar", "popen": {"env": {**os.environ, "LAB_FAULTS": str(path)}}}
        return faults

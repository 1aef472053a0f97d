"""One card in NVML, opened in this process, which no limiter has a hand in."""

import ctypes


class Nvml:
    def __init__(self, library: str, uuid: str) -> None:
        """Raises OSError where NVML is missing or does not know the card."""
        self._library = ctypes.CDLL(library)
        self.device = ctypes.c_void_p()
        if not self.call("nvmlInit_v2") or not self.call(
            "nvmlDeviceGetHandleByUUID", uuid.encode(), ctypes.byref(self.device)
        ):
            raise OSError(f"NVML cannot open {uuid}")

    def call(self, name: str, *arguments: object) -> bool:
        function = getattr(self._library, name, None)
        return function is not None and function(*arguments) == 0

    def driver_version(self) -> str | None:
        text = ctypes.create_string_buffer(96)
        found = self.call("nvmlSystemGetDriverVersion", text, len(text))
        return text.value.decode() if found else None

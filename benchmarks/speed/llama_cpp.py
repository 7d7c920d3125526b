"""llama.cpp as a peer, under its own `llama-batched-bench`, which does not even sample.

LLAMA_BIN is the `bin` folder of a build with -DGGML_NATIVE=ON. LLAMA_GGUF is a folder with files
such as SmolLM2-135M-Instruct-F16.gguf, from llama.cpp's convert_hf_to_gguf.py.
"""

import ctypes
import json
import os
import subprocess
import sys
from pathlib import Path

from llvmlite.binding import get_host_cpu_features

# The processor's name for each kind of vector instruction, and ggml's.
INSTRUCTIONS = {"avx2": "avx2", "fma": "fma", "f16c": "f16c", "avx512f": "avx512", "neon": "neon"}
INSTRUCTIONS |= {"avx512vnni": "avx512_vnni", "avxvnni": "avx_vnni"}
# Flash attention on or off, with one cache for all rows or one for each.
SETTINGS = [f"-fa {flash}{unified}" for flash in ("on", "off") for unified in (" -kvu", "")]
TRIAL_TOKENS = 6


def is_set_up():
    return {"LLAMA_BIN", "LLAMA_GGUF"} <= os.environ.keys()


def check_vector_instructions(folder):
    """A build without them is several times slower, and no peer."""
    libraries = [path for end in ("so", "dylib") for path in folder.glob(f"libggml-cpu.{end}")]
    if not libraries:
        sys.exit(f"{folder} has no libggml-cpu. Build llama.cpp with -DGGML_NATIVE=ON.")
    ggml, present = ctypes.CDLL(str(libraries[0])), get_host_cpu_features()
    for feature, name in INSTRUCTIONS.items():
        if present.get(feature) and not getattr(ggml, f"ggml_cpu_has_{name}")():
            sys.exit(f"This llama.cpp lacks {name.upper()}. Build it with -DGGML_NATIVE=ON.")


def weights(folder, size, kind):
    whole, own = (
        Path(os.environ["LLAMA_GGUF"], f"SmolLM2-{size}-Instruct-{name}.gguf")
        for name in ("F16", kind)
    )
    if not own.exists():
        subprocess.run(
            [folder / "llama-quantize", whole, own, kind], check=True, capture_output=True
        )
    return own


def timed(size, threads, prompt_tokens, rows, new_tokens):
    """Each precision's name and seconds, with the settings that won a short trial in Q8_0."""
    folder = Path(os.environ["LLAMA_BIN"])
    check_vector_instructions(folder)

    def bench(kind, settings, tokens):
        context = rows * (prompt_tokens + new_tokens)
        flags = f"-pps -npp {prompt_tokens} -ntg {tokens} -npl {rows} -c {context} -t {threads}"
        line = [folder / "llama-batched-bench", "-m", weights(folder, size, kind)]
        line += [*flags.split(), *settings.split(), "--output-format", "jsonl"]
        said = subprocess.run(line, check=True, capture_output=True, text=True).stdout
        return json.loads(said[said.index("{") :])

    best = min(SETTINGS, key=lambda settings: bench("Q8_0", settings, TRIAL_TOKENS)["t_tg"])
    for kind in ("Q8_0", "Q4_0", "F16"):
        yield f"llama.cpp, {kind}, `{best}`", bench(kind, best, new_tokens)["t"]
